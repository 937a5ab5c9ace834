#include "format/compress.h"

#include <libdeflate.h>
#include <limits.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
/* Higher levels cost twice the time or more, for about a tenth of the bytes. */
#define GZIP_LEVEL 1
#define ZSTD_LEVEL 1
#define STEP_SIZE 16384

/* Runs the stream to its end or its first error, and gives zlib's status. */
static int pump(z_stream *stream, size_t limit, struct buffer *out)
{
	int status = Z_OK;

	while (status == Z_OK && out->size <= limit) {
		stream->next_out = buffer_extend(out, STEP_SIZE);
		stream->avail_out = STEP_SIZE;
		if (!stream->next_out)
			return Z_MEM_ERROR;
		status = inflate(stream, Z_NO_FLUSH);
		buffer_truncate(out, out->size - stream->avail_out);
	}
	return status;
}

/* libdeflate is the faster, but cannot expand what has an unknown size; zlib does that. */
int gzip_compress(const void *data, size_t size, struct buffer *out)
{
	struct libdeflate_compressor *state = libdeflate_alloc_compressor(GZIP_LEVEL);
	size_t start = out->size, bound = libdeflate_gzip_compress_bound(state, size);
	void *room = state ? buffer_extend(out, bound) : NULL;
	size_t written = room ? libdeflate_gzip_compress(state, data, size, room, bound) : 0;

	libdeflate_free_compressor(state);
	buffer_truncate(out, start + written);
	return written ? 0 : -ENOMEM;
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
		status = pump(&stream, end, out);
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
