/* Growing bytes. A failed allocation sticks, so a writer checks once, at its end. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct buffer {
	uint8_t *data; /* once not NULL, always followed by a NUL, so that it also serves as text */
	size_t size, capacity;
	bool failed;
};

/* Adds `size` bytes for the caller to fill. NULL after a failure. */
void *buffer_extend(struct buffer *buffer, size_t size);
void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_byte(struct buffer *buffer, uint8_t byte);
__attribute__((format(printf, 2, 3))) void buffer_printf(struct buffer *buffer, const char *format,
							 ...);
/* Cuts to `size` bytes and keeps the allocation. Cutting to 0 also forgets a failure. */
void buffer_truncate(struct buffer *buffer, size_t size);
/* Frees the bytes; the buffer can be used again. */
void buffer_clear(struct buffer *buffer);

static inline int buffer_status(const struct buffer *buffer)
{
	return buffer->failed ? -ENOMEM : 0;
}

static inline const char *buffer_text(const struct buffer *buffer)
{
	return buffer->data ? (const char *)buffer->data : "";
}
