/* OpenTelemetry's profiles, as of opentelemetry-proto 1.10 and 1.11. */
#pragma once

#include "format/format.h"
#include "format/tables.h"

/*
 * Adds some of a profile's samples as a ProfilesData message, which is also an export request.
 * Each run of samples of one process is a resource, and each run of one event in it a profile.
 */
int otlp_encode(const struct profile *profile, struct sample_range range, struct buffer *out);
format_writer otlp_write;

/* For qsort(): by process, event, thread and stack, which makes those runs as long as can be. */
int compare_samples(const void *left, const void *right);
