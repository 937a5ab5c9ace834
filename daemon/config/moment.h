/* Points in time as people type them. */
#pragma once

#include <stdint.h>

#include "base/problem.h"

#define MOMENT_EXAMPLES "10m, 03:00, yesterday 14:30, 2026-01-31, 2026-01-31T03:00:00Z or @SECONDS"

/*
 * Nanoseconds since the epoch, or -EINVAL. A duration counts back from `now_ns`, a time of day is
 * its latest occurrence, and a date or time without a zone is local. A bare number is a Unix time
 * in seconds or milliseconds if it is large enough to be a recent one, else seconds ago.
 */
int moment_parse(const char *text, uint64_t now_ns, uint64_t *out);
/*
 * Either text may be NULL or empty, which leaves its output alone. Both ends of "03:00" to "04:00"
 * fall on the same night, also at 03:30. The end is never 0, which the store takes for none.
 * -ERANGE when the end is not after the start.
 */
int moment_parse_range(const char *since, const char *until, uint64_t now_ns, uint64_t *since_ns,
		       uint64_t *until_ns, struct problem *problem);
