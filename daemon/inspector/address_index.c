#include "inspector/address_index.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/log.h"

int address_index_add(struct address_index *index, uint64_t address, uint32_t value)
{
	if (index->count == ADDRESS_INDEX_LIMIT) {
		log_warning("A table has more than %u entries; the rest are left out",
			    ADDRESS_INDEX_LIMIT);
		return -E2BIG;
	}
	if (ARRAY_RESERVE(index->entries, index->capacity, index->count + 1))
		return -ENOMEM;
	index->entries[index->count++] = (struct address_entry){ address, value };
	return 0;
}

static int compare_entries(const void *left, const void *right)
{
	const struct address_entry *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return (a->value > b->value) - (a->value < b->value);
}

void address_index_finish(struct address_index *index)
{
	struct address_entry *exact;

	if (!index->count)
		return;
	exact = realloc(index->entries, index->count * sizeof(*exact));
	if (exact) {
		index->entries = exact;
		index->capacity = index->count;
	}
	qsort(index->entries, index->count, sizeof(*index->entries), compare_entries);
}

size_t address_index_rank(const struct address_index *index, uint64_t address)
{
	size_t low = 0, high = index->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (index->entries[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void address_index_clear(struct address_index *index)
{
	free(index->entries);
	*index = (struct address_index){};
}
