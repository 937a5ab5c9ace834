/*
 * Stacks that outlast the profile in which they were sampled: those of memory that is still held,
 * and of waits that have not ended.
 */
#pragma once

#include "recording/naming.h"

struct amount {
	int64_t value, count;
};

struct site {
	unsigned source;
	bool named; /* else it waits for its tally, or was left out by the labeller */
	struct profile_sample sample; /* in the sites' profile */
	size_t references;
	struct amount live;
	struct amount waited[STATE_COUNT]; /* since the last collection */
	struct site *next;
};

/* A zeroed struct holds nothing. */
struct sites {
	struct site *first;
	size_t count;
	struct site **by_entry; /* of the tally */
	size_t entry_capacity;
	struct profile *profile;
};

/* The site of a tally's entry; NULL when there is no room. */
struct site *sites_get(struct sites *sites, size_t entry, unsigned source);
/* Names an entry's site, if it has one, by its sample in the importer's source. */
void sites_name(struct sites *sites, size_t entry, struct importer *from_profile,
		const struct profile_sample *sample);
void sites_forget_entries(struct sites *sites);
/* Adds each site's amounts to the events, a bit for each, that its source feeds. */
void sites_report(struct sites *sites, struct profile *profile, const uint32_t *live_events,
		  const uint32_t *wait_events);
/* Drops the sites that nothing refers to, and their names. */
void sites_compact(struct sites *sites);
void sites_clear(struct sites *sites);
