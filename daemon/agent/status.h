/* The JSON of `status --json` and --stats, which /metrics is also made from. */
#pragma once

#include "agent/engine.h"
#include "serve/sample_json.h"

/* What every recording has, with an empty list of backends. NULL without memory. */
json_t *status_new(struct engine *engine, const struct sample_stats *samples);
void status_add_delivery(json_t *status, struct store *store, struct exporter *exporter);
/* Adds the counts of an earlier recording. */
void sample_stats_add(struct sample_stats *sum, const struct sample_stats *earlier);
