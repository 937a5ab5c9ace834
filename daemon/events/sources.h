/* The types of source beside perf's counters. */
#pragma once

#include "events/source.h"

extern const struct source_type wait_source;
/* The argument is "mmap" or "mprotect". */
extern const struct source_type mapping_source;
/* The argument is "GROUP:NAME". */
extern const struct source_type tracepoint_source;
extern const struct source_type allocation_source;
/* The argument is "FILE:SYMBOL". */
extern const struct source_type function_source;
