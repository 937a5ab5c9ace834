/*
 * From a 64-bit word that is not 0 to another, in one flat array: a look-up misses the processor's
 * cache once at most. Entries never leave. A zeroed struct is an empty map.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct wordmap {
	struct wordmap_entry {
		uint64_t key, value;
	} *entries;
	size_t count, capacity;
};

/* The key's value, which is 0 at first. Valid until the next call; NULL when memory is short. */
uint64_t *wordmap_slot(struct wordmap *map, uint64_t key);
void wordmap_clear(struct wordmap *map);

static inline size_t wordmap_memory(const struct wordmap *map)
{
	return map->capacity * sizeof(*map->entries);
}
