/* Profiles in the store. All of this waits for the disk: keep it off the event loop. */
#pragma once

#include "profile/select.h"
#include "store/store.h"

/* Stores a profile as one batch, private labels included. Then call exporter_wake(). */
int history_append(struct store *store, const struct profile *profile, struct problem *problem);

/* The profile still has its private labels. A negative result ends the visit. */
typedef int history_visitor(void *context, const struct profile *profile);

/* As store_scan(), with each batch decoded. */
int history_visit(const char *path, uint64_t since_ns, uint64_t until_ns, history_visitor *visit,
		  void *context, struct store_scan_result *result, struct problem *problem);
/* The sum of what `filter`, which may be NULL, takes of a time range. It may be empty. */
int history_query(const char *path, uint64_t since_ns, uint64_t until_ns,
		  const struct profile_filter *filter, struct profile **out,
		  struct store_scan_result *result, struct problem *problem);
