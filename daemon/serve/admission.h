/* How much work callers may ask for, each and together. */
#pragma once

#include <pthread.h>

#include "config/settings.h"
#include "serve/caller.h"

#define ADMISSION_MAX_CALLERS 256

struct recording_limits {
	uint64_t at_once, per_caller, starts_per_minute, frequency, duration_ns;
};

/* Starts as zero, but for `lock` and `freed`. */
struct admission {
	pthread_mutex_t lock;
	pthread_cond_t freed;
	struct recording_limits limits;
	struct text_list events;
	struct account {
		uid_t uid;
		uint64_t namespace, minute_start_ns;
		unsigned starts, queries, recordings;
	} accounts[ADMISSION_MAX_CALLERS];
	/* Root and the others are counted apart, so that neither can starve the other. */
	struct lane {
		unsigned recordings, waiting_queries;
		bool querying;
	} lanes[2];
	bool closed;
};

/* What has to be given back. Zeroed, it holds nothing. */
struct ticket {
	struct lane *lane;
	struct account *account;
	bool for_query;
};

void admission_configure(struct admission *admission, const struct self_service_settings *settings);
/* Those that bind this caller. */
struct recording_limits admission_limits(struct admission *admission, const struct caller *caller);
bool admission_allows_event(struct admission *admission, const struct caller *caller,
			    const char *event);
/* Both give -EBUSY past a limit. A query waits for its turn. */
int admission_enter_recording(struct admission *admission, const struct caller *caller,
			      struct ticket *ticket, struct problem *problem);
int admission_enter_query(struct admission *admission, const struct caller *caller,
			  struct ticket *ticket, struct problem *problem);
void admission_leave(struct admission *admission, struct ticket *ticket);
/* The recordings in progress. */
unsigned admission_recordings(struct admission *admission);
/* Wakes the queries that wait, and lets no more in. */
void admission_close(struct admission *admission);
