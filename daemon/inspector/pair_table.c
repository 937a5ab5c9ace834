#include "inspector/pair_table.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/rank.h"

#define PAIRS_PER_BLOCK 64

size_t pair_table_count(const struct pair_table *table)
{
	return table->pairs.size / sizeof(struct pair);
}

static size_t block_count(const struct pair_table *table)
{
	return howmany(pair_table_count(table), PAIRS_PER_BLOCK);
}

size_t pair_table_memory(const struct pair_table *table)
{
	return table->block_starts ? block_count(table) * sizeof(*table->block_starts) : 0;
}

void pair_table_trim(struct pair_table *table)
{
	free(TAKE_PTR(table->block_starts));
}

void pair_cursor_start(struct pair_cursor *cursor, struct pair_table *table)
{
	cursor->table = table;
	stream_start(&cursor->stream, &table->pairs);
}

struct pair pair_at(struct pair_cursor *cursor, size_t number)
{
	struct pair pair;

	stream_at(&cursor->stream, (number - number % PAIRS_PER_BLOCK) * sizeof(pair),
		  PAIRS_PER_BLOCK * sizeof(pair));
	stream_item(&cursor->stream, number, &pair, sizeof(pair));
	return pair;
}

uint64_t pair_address(struct pair_cursor *cursor, size_t number)
{
	return cursor->table->base + (uint64_t)pair_at(cursor, number).address;
}

static uint64_t address_of_pair(void *cursor, size_t number)
{
	return pair_address(cursor, number);
}

static uint64_t address_of_block(void *context, size_t block)
{
	struct pair_cursor *cursor = context;
	int32_t *known = &cursor->table->block_starts[block];

	if (!*known)
		*known = pair_at(cursor, block * PAIRS_PER_BLOCK).address;
	return cursor->table->base + (uint64_t)*known;
}

size_t pair_rank(struct pair_cursor *cursor, uint64_t address)
{
	struct pair_table *table = cursor->table;
	size_t blocks = block_count(table), low = 0, high = pair_table_count(table);

	if (blocks && !table->block_starts)
		table->block_starts = calloc(blocks, sizeof(*table->block_starts));
	if (table->block_starts) {
		size_t end = address_rank(address_of_block, cursor, 0, blocks, address);

		low = (end ? end - 1 : 0) * PAIRS_PER_BLOCK;
		high = MIN(end * PAIRS_PER_BLOCK, high);
	}
	return address_rank(address_of_pair, cursor, low, high, address);
}
