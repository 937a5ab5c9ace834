#include "base/intern.h"

#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/hash.h"

#define SMALLEST_CHUNK 1024
#define LARGEST_CHUNK (64 * 1024UL)
#define FIRST_SLOT_COUNT 16

struct intern_entry {
	uint32_t hash, size;
	uint64_t value;
	uint8_t data[];
};

struct intern_chunk {
	struct intern_chunk *next;
	size_t used, size;
	uint8_t data[];
};

static struct intern_entry *allocate_entry(struct intern *table, size_t data_size)
{
	size_t size = roundup(sizeof(struct intern_entry) + data_size + 1, 8);
	struct intern_chunk *chunk = table->chunks;

	if (!chunk || chunk->size - chunk->used < size) {
		size_t room =
			MAX(size, MIN(MAX(table->chunk_bytes, SMALLEST_CHUNK), LARGEST_CHUNK));

		chunk = malloc(sizeof(*chunk) + room);
		if (!chunk)
			return NULL;
		*chunk = (struct intern_chunk){ .next = table->chunks, .size = room };
		table->chunks = chunk;
		table->chunk_bytes += room;
	}
	chunk->used += size;
	return (struct intern_entry *)(chunk->data + chunk->used - size);
}

static uint32_t slot_mask(const struct intern *table)
{
	return table->slot_count - 1;
}

/* The bits that a number leaves free hold the hash's, which spares most visits to other entries. */
static uint32_t slot_for(const struct intern *table, uint32_t hash, size_t number)
{
	return (hash & ~slot_mask(table)) | (number + 1);
}

static int number_in(const struct intern *table, uint32_t slot)
{
	return (int)(slot & slot_mask(table)) - 1;
}

/* The slot that holds the bytes, or the empty one where they belong. */
static uint32_t *find_slot(const struct intern *table, uint32_t hash, const void *data, size_t size)
{
	for (size_t i = hash;; i++) {
		uint32_t *slot = &table->slots[i & slot_mask(table)];

		if (!*slot)
			return slot;
		if ((*slot ^ hash) & ~slot_mask(table))
			continue;
		const struct intern_entry *entry = table->entries[number_in(table, *slot)];

		if (entry->size == size && (!size || memcmp(entry->data, data, size) == 0))
			return slot;
	}
}

static int grow_slots(struct intern *table)
{
	size_t count = MAX(table->slot_count * 2, FIRST_SLOT_COUNT);
	uint32_t *slots = calloc(count, sizeof(*slots));

	if (!slots)
		return -ENOMEM;
	free(table->slots);
	table->slots = slots;
	table->slot_count = count;
	for (size_t i = 0; i < table->count; i++) {
		const struct intern_entry *entry = table->entries[i];

		*find_slot(table, entry->hash, entry->data, entry->size) =
			slot_for(table, entry->hash, i);
	}
	return 0;
}

int intern_add(struct intern *table, const void *data, size_t size)
{
	if (size > INT_MAX || table->count >= INT_MAX)
		return -ENOMEM;
	if (table->count * 3 >= table->slot_count * 2 && grow_slots(table) < 0)
		return -ENOMEM;

	uint32_t hash = hash_bytes(data, size);
	uint32_t *slot = find_slot(table, hash, data, size);

	if (*slot)
		return number_in(table, *slot);
	if (ARRAY_RESERVE(table->entries, table->capacity, table->count + 1) < 0)
		return -ENOMEM;

	struct intern_entry *entry = allocate_entry(table, size);

	if (!entry)
		return -ENOMEM;
	*entry = (struct intern_entry){ .hash = hash, .size = size };
	if (size)
		memcpy(entry->data, data, size);
	entry->data[size] = 0;
	table->entries[table->count] = entry;
	*slot = slot_for(table, hash, table->count);
	return (int)table->count++;
}

int intern_find(const struct intern *table, const void *data, size_t size)
{
	uint32_t slot = table->count ? *find_slot(table, hash_bytes(data, size), data, size) : 0;

	return slot ? number_in(table, slot) : -ENOENT;
}

const void *intern_get(const struct intern *table, uint32_t number, size_t *size)
{
	assert(number < table->count);
	if (size)
		*size = table->entries[number]->size;
	return table->entries[number]->data;
}

uint64_t *intern_value(const struct intern *table, uint32_t number)
{
	assert(number < table->count);
	return &table->entries[number]->value;
}

size_t intern_memory(const struct intern *table)
{
	return table->chunk_bytes + table->capacity * sizeof(void *) +
	       table->slot_count * sizeof(*table->slots);
}

void intern_clear(struct intern *table)
{
	while (table->chunks) {
		struct intern_chunk *chunk = table->chunks;

		table->chunks = chunk->next;
		free(chunk);
	}
	free(table->entries);
	free(table->slots);
	*table = (struct intern){};
}
