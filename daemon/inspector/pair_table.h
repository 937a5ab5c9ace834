/*
 * A linker's sorted table of 32-bit pairs, searched where it lies in the file: .eh_frame_hdr's, or
 * Go's of its functions. Only the first address of each block that a search has met is held.
 */
#pragma once

#include "inspector/extent.h"

struct pair {
	int32_t address, place; /* the address is relative to the table's base */
};

/* A zeroed struct is an empty table. */
struct pair_table {
	struct extent pairs;
	uint64_t base;
	int32_t *block_starts;
};

/* The reads of one search, or one scan, share a window. */
struct pair_cursor {
	struct pair_table *table;
	struct stream stream;
};

size_t pair_table_count(const struct pair_table *table);
size_t pair_table_memory(const struct pair_table *table);
/* Frees all that it holds; the table stays usable. */
void pair_table_trim(struct pair_table *table);

void pair_cursor_start(struct pair_cursor *cursor, struct pair_table *table);
/* Zeroes when it cannot be read. */
struct pair pair_at(struct pair_cursor *cursor, size_t number);
uint64_t pair_address(struct pair_cursor *cursor, size_t number);
/* How many pairs are at or below the address. */
size_t pair_rank(struct pair_cursor *cursor, uint64_t address);
