/* Why a host refuses to be profiled, and what to do about it. */
#pragma once

#include <stdbool.h>

#include "base/problem.h"

/*
 * Call before profiler_new(). Refuses a user namespace, missing capabilities, a seccomp filter and,
 * unless `allow_unsafe_kernel`, a kernel that is too old or known to deadlock. With `whole_host`,
 * warns when this PID namespace is not the host's. The text has several lines.
 */
int doctor_preflight(bool allow_unsafe_kernel, bool whole_host, struct problem *problem);

/*
 * Call after profiler_new() or recording_start() has failed, before privileges are dropped. Tries
 * the refused operation in smaller steps, and rewrites the text, over several lines, with the cause
 * and the remedy. A problem that it cannot explain stays as it is.
 */
void doctor_explain(struct problem *problem);
