/* gzip and zstd. Each function adds to `out`. */
#pragma once

#include "base/buffer.h"

int gzip_compress(const void *data, size_t size, struct buffer *out);
int zstd_compress(const void *data, size_t size, struct buffer *out);

bool is_gzip(const void *data, size_t size);
/* -EBADMSG for damaged input; -EFBIG when it holds more than `limit` bytes. */
int gzip_expand(const void *data, size_t size, size_t limit, struct buffer *out);
/* The same, for one frame that states its size. */
int zstd_expand(const void *data, size_t size, size_t limit, struct buffer *out);
