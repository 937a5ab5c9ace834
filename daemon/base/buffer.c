#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

#define FIRST_CAPACITY 256

void *buffer_extend(struct buffer *buffer, size_t size)
{
	if (buffer->failed || size > SIZE_MAX / 4 - buffer->size) {
		buffer->failed = true;
		return NULL;
	}
	size_t needed = buffer->size + size + 1;

	if (needed > buffer->capacity) {
		size_t capacity = MAX(MAX(needed, buffer->capacity * 2), FIRST_CAPACITY);
		uint8_t *grown = realloc(buffer->data, capacity);

		if (!grown) {
			buffer->failed = true;
			return NULL;
		}
		buffer->data = grown;
		buffer->capacity = capacity;
	}
	buffer->size += size;
	buffer->data[buffer->size] = 0;
	return buffer->data + buffer->size - size;
}

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	void *room = buffer_extend(buffer, size);

	if (room && size)
		memcpy(room, data, size);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_add_byte(struct buffer *buffer, uint8_t byte)
{
	buffer_add(buffer, &byte, 1);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0) {
		buffer->failed = true;
		return;
	}
	buffer_add(buffer, text, length);
	free(text);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
	if (size < buffer->size) {
		buffer->size = size;
		buffer->data[size] = 0;
	}
	if (size == 0)
		buffer->failed = false;
}

void buffer_clear(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){};
}
