#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/cleanup.h"

DEFINE_CLEANUP(json_t, json_decref)

/* Adds the value and a newline. `layout` is jansson's: JSON_COMPACT or JSON_INDENT(). */
void json_add_line(struct buffer *out, const json_t *json, size_t layout);
/* A new string of untrusted text, made printable. */
json_t *json_printable(const char *text);
