/* Events that perf counts on each CPU: its clock, and the software and hardware counters. */
#pragma once

#include "events/source.h"

/* The argument is the counter's name. */
extern const struct source_type counter_source;

#define CLOCK_COUNTER "cpu-clock"

/* Its usual name, or NULL when perf has no such counter. */
const char *counter_name(const char *event);
/* Loads nothing but the probe that the kernel's tables need. */
int counters_load_probe(struct sampler_options *options);
