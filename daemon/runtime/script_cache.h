/*
 * What has been read about an interpreter's functions. Each further line of a known function is
 * then named without the process, which may have freed the function or ended.
 */
#pragma once

#include "base/buffer.h"
#include "base/hashmap.h"
#include "runtime/interpreter.h"
#include "runtime/memory.h"

/* For one process. A full cache is emptied: what still runs is read again. */
#define SCRIPT_CACHE_BYTES (1024 * 1024UL)
#define SCRIPT_LONGEST_TEXT 1024
#define SCRIPT_LARGEST_LINE_TABLE (512 * 1024UL)

struct script_key {
	uint64_t cookie, first, second;
};

struct script_function {
	struct buffer name, file;
	struct buffer lines; /* in the runtime's own format */
	uint32_t first_line;
};

/* A zeroed struct is empty. */
struct script_cache {
	struct hashmap functions;
	size_t bytes;
};

/*
 * The function with this key, from the cache or else filled by `read`, which says whether it is
 * sure. The result holds until the next call, and is NULL when there is none.
 */
const struct script_function *script_cache_get(
	struct script_cache *cache, const struct script_key *key,
	bool (*read)(void *context, const struct script_key *key, struct script_function *function),
	void *context);
void script_cache_clear(struct script_cache *cache);

/* An interpreter_read whose context is a struct memory. */
long script_read_memory(void *memory, void *to, __u32 size, __u64 address);
