/* Collects the rules that one source has for a range of addresses, and lays sources over others. */
#pragma once

#include "inspector/image.h"

/* The rows are rising, the first is at `start`, and the last holds up to `end`. */
struct row_writer {
	struct image_rows rows; /* by address until image_rows() translates them */
	uint64_t start, end;
	uint64_t written; /* where the last rule ends */
	int error;
};

struct row_writer rows_begin(uint64_t start, uint64_t end);
/* Rules come in rising order. What is outside the range, or already written, is left out. */
void rows_add(struct row_writer *writer, uint64_t from, uint64_t to,
	      const struct unwind_rule *rule);
/* Gives `writer` the rules of `fallback` wherever it has none, and clears `fallback`. */
void rows_fill(struct row_writer *writer, struct row_writer *fallback);
/* The same for one rule, at any place in the range. */
void rows_fill_range(struct row_writer *writer, uint64_t from, uint64_t to,
		     const struct unwind_rule *rule);
/* Where the row with this index stops holding. */
uint64_t rows_end_of(const struct row_writer *writer, size_t index);
/* The length of the longest run of addresses without a rule, between two bounds. */
uint64_t rows_longest_gap(const struct row_writer *writer, uint64_t from, uint64_t to);
/* Adds a row unless it repeats the last rule; a row at the same place is replaced. */
int rows_append(struct image_rows *rows, uint64_t offset, const struct unwind_rule *rule);
void rows_clear(struct row_writer *writer);

/* For code that has moved the stack pointer by `pushed` bytes and saved nothing. */
static inline struct unwind_rule rule_of_leaf(int32_t pushed)
{
	struct unwind_rule rule = { .kind = RULE_OFFSET, .cfa_register = ARCH_SP };

	rule.cfa_offset = pushed;
#ifdef ARCH_X86
	rule.cfa_offset += 8;
	rule.return_place = PLACE_CFA;
	rule.return_offset = -8;
#endif
	return rule;
}
