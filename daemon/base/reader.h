/* The one gate for untrusted bytes. A read past the end gives zeroes and sticks as `failed`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct reader {
	const uint8_t *data;
	size_t size, position;
	bool failed;
};

static inline struct reader reader_of(const void *data, size_t size)
{
	return (struct reader){ .data = data ? data : (const void *)"", .size = size };
}

static inline size_t reader_left(const struct reader *reader)
{
	return reader->failed ? 0 : reader->size - reader->position;
}

/* The next `size` bytes, unaligned, or NULL. */
static inline const void *reader_bytes(struct reader *reader, uint64_t size)
{
	if (reader->failed || size > reader_left(reader)) {
		reader->failed = true;
		return NULL;
	}
	reader->position += size;
	return reader->data + reader->position - size;
}

static inline void reader_seek(struct reader *reader, uint64_t position)
{
	if (position > reader->size)
		reader->failed = true;
	else
		reader->position = position;
}

static inline void reader_copy(struct reader *reader, void *to, size_t size)
{
	const void *bytes = reader_bytes(reader, size);

	if (bytes)
		memcpy(to, bytes, size);
	else
		memset(to, 0, size);
}

/* A reader of the next `size` bytes. */
static inline struct reader reader_slice(struct reader *reader, uint64_t size)
{
	const void *bytes = reader_bytes(reader, size);
	struct reader slice = reader_of(bytes, bytes ? size : 0);

	slice.failed = !bytes;
	return slice;
}

/* reader_u8() to reader_u64(), little-endian like both supported architectures. */
#define DEFINE_READER_INTEGER(bits)                                        \
	static inline uint##bits##_t reader_u##bits(struct reader *reader) \
	{                                                                  \
		uint##bits##_t value;                                      \
		reader_copy(reader, &value, sizeof(value));                \
		return value;                                              \
	}
DEFINE_READER_INTEGER(8)
DEFINE_READER_INTEGER(16)
DEFINE_READER_INTEGER(32)
DEFINE_READER_INTEGER(64)

/* LEB128, which is also protobuf's varint. */
static inline uint64_t reader_uleb(struct reader *reader)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = reader_u8(reader);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
	reader->failed = true;
	return 0;
}

static inline int64_t reader_sleb(struct reader *reader)
{
	size_t start = reader->position;
	uint64_t value = reader_uleb(reader);
	size_t bits = 7 * (reader->position - start);

	if (bits && bits < 64 && value >> (bits - 1))
		value |= ~0ULL << bits;
	return (int64_t)value;
}

/* Text that ends in a NUL within the bytes; "" on failure. */
static inline const char *reader_text(struct reader *reader)
{
	size_t length = strnlen((const char *)reader->data + reader->position, reader_left(reader));
	const char *text = reader_bytes(reader, length + 1);

	return text ? text : "";
}
