/* Numbers, durations and sizes as people type them. Each gives -EINVAL or -ERANGE on bad text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define QUANTITY_TEXT_SIZE 32

/* "true", "Yes", "off", "0" */
int quantity_parse_bool(const char *text, bool *out);
/* "19", "+19", "1_000", "19.0"; `unit`, which may be NULL, is allowed after it: "19 Hz". */
int quantity_parse_count(const char *text, const char *unit, uint64_t *out);
/* "0.5", "0.5 %" */
int quantity_parse_percent(const char *text, double *out);
/* "10s", "10 s", "1.5 hours", "1h30m". A bare number is seconds. */
int quantity_parse_duration(const char *text, uint64_t *ns);
/* "64MiB", "64M" and "64Mi" are powers of 1024, "64 MB" of 1000. A bare number is bytes. */
int quantity_parse_size(const char *text, uint64_t *bytes);

/* In the largest unit that is exact, so that parsing gives the same value. Each returns `text`. */
const char *quantity_format_duration(uint64_t ns, char text[QUANTITY_TEXT_SIZE]);
const char *quantity_format_size(uint64_t bytes, char text[QUANTITY_TEXT_SIZE]);
