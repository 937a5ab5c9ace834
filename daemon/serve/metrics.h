#pragma once

#include <jansson.h>

#include "base/buffer.h"

#define METRICS_MEDIA_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Adds the numbers of a status in Prometheus's text format. None of them names a workload. */
void metrics_write(json_t *status, struct buffer *out);
