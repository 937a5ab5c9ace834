/* Runs of untrusted bytes that stay in their file, and are read a window at a time. */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"
#include "inspector/file_view.h"

/* Owns nothing. A zeroed struct is empty. */
struct extent {
	const uint8_t *memory; /* when NULL, the bytes are in `file` */
	const struct file_view *file;
	uint64_t offset, size;
};

static inline struct extent extent_of_memory(const void *memory, size_t size)
{
	return (struct extent){ .memory = memory, .size = size };
}

/* Cut to what the whole holds. */
struct extent extent_slice(const struct extent *whole, uint64_t position, uint64_t size);
/* All of the bytes, or zeroes and an error. */
int extent_read(const struct extent *extent, uint64_t position, void *to, size_t size);
/* 0 when it cannot be read. */
uint32_t extent_u32(const struct extent *extent, uint64_t position);
/* Copies the text at a position, cut to the capacity; "" when it cannot be read. */
const char *extent_text(const struct extent *extent, uint64_t position, char *to, size_t capacity);
/* The first position from `from` on where the bytes occur, or -ENOENT. */
int64_t extent_find(const struct extent *extent, uint64_t from, const void *bytes, size_t size);

#define STREAM_WINDOW 8192

/* Not to be copied: the reader points into the window. */
struct stream {
	struct extent extent;
	uint64_t window_start;
	struct reader reader;
	uint8_t window[STREAM_WINDOW];
};

void stream_start(struct stream *stream, const struct extent *extent);
struct reader *stream_refill(struct stream *stream, uint64_t position, size_t wanted);

/* A reader at `position` with at least `wanted` bytes, unless the extent ends before that. */
static inline struct reader *stream_at(struct stream *stream, uint64_t position, size_t wanted)
{
	struct reader *reader = &stream->reader;
	uint64_t window_end = stream->window_start + reader->size;

	if (position < stream->window_start || position > window_end ||
	    (wanted > window_end - position && window_end != stream->extent.size))
		return stream_refill(stream, position, wanted);
	reader->position = position - stream->window_start;
	reader->failed = false;
	return reader;
}

static inline uint64_t stream_position(const struct stream *stream)
{
	return stream->window_start + stream->reader.position;
}

/* Reads one item of an array. False past its end. */
static inline bool stream_item(struct stream *stream, uint64_t index, void *item, size_t size)
{
	struct reader *reader = stream_at(stream, index * size, size);

	reader_copy(reader, item, size);
	return !reader->failed;
}
