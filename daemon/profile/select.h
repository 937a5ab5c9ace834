/* Merging, filtering and subtracting profiles. */
#pragma once

#include "base/problem.h"
#include "profile/profile.h"

/* A zeroed struct takes everything. */
struct profile_filter {
	const char *const *events; /* none means all */
	size_t event_count;
	/*
	 * "KEY=VALUE" or "KEY!=VALUE", where VALUE may be a shell pattern and an absent label is
	 * empty. Several "=" on one key are alternatives. Private labels count as absent.
	 */
	const char *const *where;
	size_t where_count;

	/* When not NULL, the only labels that the result has, up to a NULL: it is far smaller. */
	const char *const *keep_labels;
	/*
	 * When not 0, the bytes beyond which the result is thinned out: it becomes a fair sample of
	 * the light stacks, with exact totals. Thinning briefly takes about as much again.
	 */
	size_t max_memory;
};

/* -EINVAL for a condition that is not well formed. */
int profile_filter_check(const struct profile_filter *filter, struct problem *problem);
bool profile_filter_takes(const struct profile_filter *filter, const struct profile *profile,
			  const struct profile_sample *sample);

/*
 * Sums what a filter takes of any number of profiles, without their private labels. A live event
 * is never summed over time: only its latest state is kept.
 */
struct profile_merger;

/* `filter` may be NULL; otherwise it outlives the merger. */
int profile_merger_new(const struct profile_filter *filter, struct profile_merger **out);
int profile_merger_add(struct profile_merger *merger, const struct profile *profile);
/* Only profile_merger_free() may follow. */
int profile_merger_finish(struct profile_merger *merger, struct profile **out);
void profile_merger_free(struct profile_merger *merger);
DEFINE_CLEANUP(struct profile_merger, profile_merger_free)

/* A merger for one profile. */
int profile_select(const struct profile *profile, const struct profile_filter *filter,
		   struct profile **out);
/* `profile` minus `base`; counts and values may be negative or zero. */
int profile_difference(const struct profile *profile, const struct profile *base,
		       struct profile **out);
