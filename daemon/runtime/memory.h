/* The only way in which a runtime's reader sees a process: bounded, read-only and untrusted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

/* For one attach, one description or one frame's name. */
#define MEMORY_READ_BUDGET (16 * 1024 * 1024UL)

struct memory {
	/* All the bytes or a negative errno. Tests and fuzzers supply saved bytes. */
	int (*read)(void *context, uint64_t address, void *to, size_t size);
	void *context;
	size_t budget; /* bytes left; every read costs at least 64, which also ends any cycle */
	bool failed;   /* a read has failed since the caller last cleared it */
};

/* On failure `to` is zeroed. */
int memory_read(struct memory *memory, uint64_t address, void *to, size_t size);
/* Appends the bytes, and says whether it could. */
bool memory_append(struct memory *memory, uint64_t address, size_t size, struct buffer *out);
/* Text up to a NUL, cut to fit. */
int memory_read_text(struct memory *memory, uint64_t address, char *to, size_t capacity);

/* memory_u8() to memory_u64(), which give 0 on failure. */
#define DEFINE_MEMORY_INTEGER(bits)                                                          \
	static inline uint##bits##_t memory_u##bits(struct memory *memory, uint64_t address) \
	{                                                                                    \
		uint##bits##_t value;                                                        \
		memory_read(memory, address, &value, sizeof(value));                         \
		return value;                                                                \
	}
DEFINE_MEMORY_INTEGER(8)
DEFINE_MEMORY_INTEGER(16)
DEFINE_MEMORY_INTEGER(32)
DEFINE_MEMORY_INTEGER(64)
