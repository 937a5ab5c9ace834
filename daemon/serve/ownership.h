/* What a caller may see of a profile, by the owners that were recorded with its samples. */
#pragma once

#include "profile/profile.h"
#include "serve/caller.h"

/*
 * The PID by which the caller knows a sample's process, or 0 when it is not theirs to see. The
 * texts are the private labels' values, and may be NULL.
 */
uint64_t ownership_pid(const struct caller *caller, const char *uid, const char *namespaces);
/*
 * A copy with only the caller's samples, their PIDs as the caller sees them, no private label, and
 * no count of what others did.
 */
int ownership_view(const struct caller *caller, const struct profile *profile,
		   struct profile **out);
