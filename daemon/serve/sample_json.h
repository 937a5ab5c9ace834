#pragma once

#include "base/json.h"
#include "recording/profiler.h"

/* An object of at most `capacity` counts. */
json_t *named_counts_json(const struct named_count *counts, size_t capacity);
/* The "samples" object of a status. */
json_t *sample_stats_json(const struct sample_stats *stats);
