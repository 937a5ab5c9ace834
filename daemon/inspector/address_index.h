/* Addresses in order, each with a number that says where the rest is in the file. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* 32 MiB. What does not fit stays without a name or a rule. */
#define ADDRESS_INDEX_LIMIT (2U << 20)

struct address_entry {
	uint64_t address;
	uint32_t value;
	uint32_t detail; /* the owner's to use */
};

/* Starts as zero. */
struct address_index {
	struct address_entry *entries;
	size_t count, capacity;
};

/* -E2BIG at the limit. */
int address_index_add(struct address_index *index, struct address_entry entry);
/* Sorts, keeping the order of entries at one address, and gives back the spare room. */
void address_index_finish(struct address_index *index);
/* How many entries are at or below the address. */
size_t address_index_rank(const struct address_index *index, uint64_t address);
void address_index_clear(struct address_index *index);

static inline size_t address_index_memory(const struct address_index *index)
{
	return index->capacity * sizeof(*index->entries);
}
