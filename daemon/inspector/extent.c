#include "inspector/extent.h"

#include "base/array.h"

/* Most names are shorter than this, and take one read. */
#define TEXT_STEP 256
/* After a jump a stream reads only this much; most jumps are for one small record. */
#define FIRST_WINDOW 768

struct extent extent_slice(const struct extent *whole, uint64_t position, uint64_t size)
{
	struct extent slice = *whole;

	position = MIN(position, whole->size);
	slice.offset += position;
	slice.size = MIN(size, whole->size - position);
	return slice;
}

int extent_read(const struct extent *extent, uint64_t position, void *to, size_t size)
{
	int error = 0;

	if (position > extent->size || size > extent->size - position)
		error = -ENODATA;
	else if (extent->memory)
		memcpy(to, extent->memory + extent->offset + position, size);
	else if (size)
		error = file_view_read(extent->file, to, size, extent->offset + position);
	if (error)
		memset(to, 0, size);
	return error;
}

uint32_t extent_u32(const struct extent *extent, uint64_t position)
{
	uint32_t value;

	extent_read(extent, position, &value, sizeof(value));
	return value;
}

const char *extent_text(const struct extent *extent, uint64_t position, char *to, size_t capacity)
{
	struct extent text = extent_slice(extent, position, capacity - 1);
	size_t done = 0;

	while (done < text.size) {
		size_t step = MIN(text.size - done, done + TEXT_STEP);

		if (extent_read(&text, done, to + done, step) || memchr(to + done, 0, step))
			return to;
		done += step;
	}
	to[done] = '\0';
	return to;
}

int64_t extent_find(const struct extent *extent, uint64_t from, const void *bytes, size_t size)
{
	struct stream stream;

	stream_start(&stream, extent);
	for (;;) {
		struct reader *reader = stream_at(&stream, from, size);
		size_t left = reader_left(reader);
		const uint8_t *start = reader_bytes(reader, left), *found;

		if (left < size)
			return -ENOENT;
		found = memmem(start, left, bytes, size);
		if (found)
			return (int64_t)from + (found - start);
		from += left - size + 1;
	}
}

void stream_start(struct stream *stream, const struct extent *extent)
{
	stream->extent = *extent;
	stream->window_start = 0;
	stream->reader = reader_of(NULL, 0);
}

struct reader *stream_refill(struct stream *stream, uint64_t position, size_t wanted)
{
	struct reader *reader = &stream->reader;
	bool follows = reader->size && position - stream->window_start <= reader->size;
	size_t size = follows ? STREAM_WINDOW : MIN(MAX(wanted, FIRST_WINDOW), STREAM_WINDOW);
	struct extent next = extent_slice(&stream->extent, position, size);

	if (extent_read(&next, 0, stream->window, next.size))
		next.size = 0;
	stream->window_start = position;
	*reader = reader_of(stream->window, next.size);
	return reader;
}
