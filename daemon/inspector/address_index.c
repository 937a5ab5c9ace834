#include "inspector/address_index.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "base/rank.h"

int address_index_add(struct address_index *index, struct address_entry entry)
{
	if (index->count == ADDRESS_INDEX_LIMIT) {
		log_warning("A table has more than %u entries; the rest are left out",
			    ADDRESS_INDEX_LIMIT);
		return -E2BIG;
	}
	if (ARRAY_RESERVE(index->entries, index->capacity, index->count + 1))
		return -ENOMEM;
	index->entries[index->count++] = entry;
	return 0;
}

static void sort_by_byte(const struct address_entry *from, struct address_entry *to, size_t count,
			 unsigned shift)
{
	uint32_t places[UINT8_MAX + 2] = {};

	for (size_t i = 0; i < count; i++)
		places[(uint8_t)(from[i].address >> shift) + 1]++;
	for (size_t i = 1; i <= UINT8_MAX; i++)
		places[i] += places[i - 1];
	for (size_t i = 0; i < count; i++)
		to[places[(uint8_t)(from[i].address >> shift)]++] = from[i];
}

/* A radix sort: qsort() is not stable, and takes five times as long on a symbol table. */
void address_index_finish(struct address_index *index)
{
	size_t count = index->count;
	autofree struct address_entry *spare = count ? calloc(count, sizeof(*spare)) : NULL;
	uint64_t varying = 0;

	if (!spare) {
		address_index_clear(index);
		return;
	}
	for (size_t i = 1; i < count; i++)
		varying |= index->entries[i].address ^ index->entries[0].address;
	for (unsigned shift = 0; shift < 64; shift += 8) {
		if (!(uint8_t)(varying >> shift))
			continue;
		sort_by_byte(index->entries, spare, count, shift);
		spare = TAKE(index->entries, spare);
	}
	index->entries = reallocarray(index->entries, count, sizeof(*spare)) ?: index->entries;
	index->capacity = count;
}

static uint64_t entry_address(void *entries, size_t number)
{
	return ((const struct address_entry *)entries)[number].address;
}

size_t address_index_rank(const struct address_index *index, uint64_t address)
{
	return address_rank(entry_address, index->entries, 0, index->count, address);
}

void address_index_clear(struct address_index *index)
{
	free(index->entries);
	*index = (struct address_index){};
}
