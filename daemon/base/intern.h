/*
 * Gives each distinct run of bytes a dense number, from 0 in order of arrival. Entries are
 * aligned to 8 bytes, followed by a NUL, and never move or leave. A zeroed struct is an empty
 * table.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct intern {
	struct intern_entry **entries;
	size_t count, capacity;
	uint32_t *slots; /* 0, or an entry's number + 1 below bits of its hash */
	size_t slot_count;
	struct intern_chunk *chunks;
	size_t chunk_bytes;
};

/* The entry's number, or -ENOMEM. It is new when it equals the count before the call. */
int intern_add(struct intern *table, const void *data, size_t size);
/* The entry's number, or -ENOENT. */
int intern_find(const struct intern *table, const void *data, size_t size);
/* `size` may be NULL. */
const void *intern_get(const struct intern *table, uint32_t number, size_t *size);
/* Eight bytes beside an entry, zero at first, that are the caller's to use. */
uint64_t *intern_value(const struct intern *table, uint32_t number);
size_t intern_memory(const struct intern *table);
void intern_clear(struct intern *table);
