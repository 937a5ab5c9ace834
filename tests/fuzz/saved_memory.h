/* A process whose whole memory is the input. The context is a reader of it. */
#pragma once

#include <errno.h>

#include "base/reader.h"

#define MEMORY_START 0x10000

static inline int read_saved(void *context, uint64_t address, void *to, size_t size)
{
	struct reader saved = *(const struct reader *)context;

	reader_seek(&saved, address - MEMORY_START);
	reader_copy(&saved, to, size);
	return saved.failed ? -EFAULT : 0;
}
