/* Text from workloads, made safe in one place. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "base/buffer.h"

bool text_is_utf8(const char *text, size_t size);
/* Adds the text with U+FFFD in place of each NUL and each byte that is not valid UTF-8. */
void text_add_repaired(struct buffer *out, const char *text, size_t size);
/* The same, also replacing control and direction characters: for terminals, logs and lines. */
void text_add_printable(struct buffer *out, const char *text, size_t size);
/* Both add UTF-8, with U+FFFD in place of NUL and of what is no character. */
void text_add_code_point(struct buffer *out, uint32_t point);
void text_add_utf16(struct buffer *out, const uint16_t *units, size_t count);
/* Copies what fits, and always ends the copy with a NUL. */
void text_copy(char *to, size_t capacity, const char *text);

static inline bool text_equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* What follows the prefix, or NULL when the text does not start with it. */
static inline const char *text_after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}
