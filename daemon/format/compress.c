#include "format/compress.h"

#include <limits.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_LEVEL 4
#define GZIP_MEMORY_LEVEL 8
#define ZSTD_LEVEL 3
#define STEP_SIZE 16384

/* Runs the stream to its end or its first error, and gives zlib's status. */
static int pump(z_stream *stream, int (*step)(z_stream *, int), int flush, size_t limit,
		struct buffer *out)
{
	int status = Z_OK;

	while (status == Z_OK && out->size <= limit) {
		stream->next_out = buffer_extend(out, STEP_SIZE);
		stream->avail_out = STEP_SIZE;
		if (!stream->next_out)
			return Z_MEM_ERROR;
		status = step(stream, flush);
		buffer_truncate(out, out->size - stream->avail_out);
	}
	return status;
}

int gzip_compress(const void *data, size_t size, struct buffer *out)
{
	z_stream stream = { .next_in = data, .avail_in = size };

	if (size > UINT_MAX)
		return -EFBIG;
	if (deflateInit2(&stream, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return -ENOMEM;

	int status = pump(&stream, deflate, Z_FINISH, SIZE_MAX, out);

	deflateEnd(&stream);
	return status == Z_STREAM_END ? 0 : -ENOMEM;
}

bool is_gzip(const void *data, size_t size)
{
	return size >= 2 && memcmp(data, "\x1f\x8b", 2) == 0;
}

int gzip_expand(const void *data, size_t size, size_t limit, struct buffer *out)
{
	z_stream stream = { .next_in = data, .avail_in = size };
	size_t end = out->size + limit;
	int status;

	if (size > UINT_MAX)
		return -EFBIG;
	if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
		return -ENOMEM;
	/* Files that were joined with cat are one file to gzip. */
	do
		status = pump(&stream, inflate, Z_NO_FLUSH, end, out);
	while (status == Z_STREAM_END && is_gzip(stream.next_in, stream.avail_in) &&
	       inflateReset(&stream) == Z_OK);
	inflateEnd(&stream);
	if (out->size > end)
		return -EFBIG;
	if (status == Z_MEM_ERROR)
		return -ENOMEM;
	return status == Z_STREAM_END ? 0 : -EBADMSG;
}

int zstd_compress(const void *data, size_t size, struct buffer *out)
{
	size_t start = out->size, bound = ZSTD_compressBound(size);
	void *room = buffer_extend(out, bound);

	if (!room)
		return -ENOMEM;

	size_t written = ZSTD_compress(room, bound, data, size, ZSTD_LEVEL);

	buffer_truncate(out, start + (ZSTD_isError(written) ? 0 : written));
	return ZSTD_isError(written) ? -ENOMEM : 0;
}

int zstd_expand(const void *data, size_t size, size_t limit, struct buffer *out)
{
	unsigned long long expected = ZSTD_getFrameContentSize(data, size);

	if (expected == ZSTD_CONTENTSIZE_ERROR || expected == ZSTD_CONTENTSIZE_UNKNOWN)
		return -EBADMSG;
	if (expected > limit)
		return -EFBIG;

	void *room = buffer_extend(out, expected);
	ZSTD_DCtx *context = room ? ZSTD_createDCtx() : NULL;

	if (!context)
		return -ENOMEM;

	size_t written = ZSTD_decompressDCtx(context, room, expected, data, size);

	ZSTD_freeDCtx(context);
	return written == expected ? 0 : -EBADMSG;
}
