#include "inspector/rows.h"

#include <string.h>

#include "base/array.h"

static const struct unwind_rule no_rule;

int rows_append(struct image_rows *rows, uint64_t offset, const struct unwind_rule *rule)
{
	if (rows->count && rows->items[rows->count - 1].offset == offset)
		rows->count--;
	if (rows->count && !memcmp(&rows->items[rows->count - 1].rule, rule, sizeof(*rule)))
		return 0;
	if (ARRAY_RESERVE(rows->items, rows->capacity, rows->count + 1))
		return -ENOMEM;
	rows->items[rows->count++] = (struct image_row){ offset, *rule };
	return 0;
}

static void append(struct row_writer *writer, uint64_t address, const struct unwind_rule *rule)
{
	if (!writer->error)
		writer->error = rows_append(&writer->rows, address, rule);
}

struct row_writer rows_begin(uint64_t start, uint64_t end)
{
	struct row_writer writer = { .start = start, .end = end, .written = start };

	append(&writer, start, &no_rule);
	return writer;
}

void rows_add(struct row_writer *writer, uint64_t from, uint64_t to, const struct unwind_rule *rule)
{
	from = MAX(from, writer->written);
	to = MIN(to, writer->end);
	if (from >= to)
		return;
	append(writer, from, rule);
	if (to < writer->end)
		append(writer, to, &no_rule);
	writer->written = to;
}

uint64_t rows_end_of(const struct row_writer *writer, size_t index)
{
	return index + 1 < writer->rows.count ? writer->rows.items[index + 1].offset : writer->end;
}

static bool is_empty(const struct row_writer *writer)
{
	return writer->rows.count == 1 && writer->rows.items[0].rule.kind == RULE_NONE;
}

static struct row_writer merge(const struct row_writer *top, const struct row_writer *bottom)
{
	struct row_writer merged = rows_begin(top->start, top->end);
	size_t upper = 0, lower = 0;

	for (uint64_t address = top->start; address < top->end;) {
		const struct unwind_rule *rule = &top->rows.items[upper].rule;

		append(&merged, address,
		       rule->kind == RULE_NONE ? &bottom->rows.items[lower].rule : rule);
		address = MIN(rows_end_of(top, upper), rows_end_of(bottom, lower));
		upper += address == rows_end_of(top, upper);
		lower += address == rows_end_of(bottom, lower);
	}
	merged.written = MAX(top->written, bottom->written);
	return merged;
}

void rows_fill(struct row_writer *writer, struct row_writer *fallback)
{
	writer->error = writer->error ?: fallback->error;
	if (!writer->error && !is_empty(fallback)) {
		struct row_writer result = is_empty(writer) ? TAKE(*fallback, (struct row_writer){})
							    : merge(writer, fallback);

		rows_clear(writer);
		*writer = result;
	}
	rows_clear(fallback);
}

void rows_fill_range(struct row_writer *writer, uint64_t from, uint64_t to,
		     const struct unwind_rule *rule)
{
	struct row_writer single = rows_begin(writer->start, writer->end);

	rows_add(&single, from, to, rule);
	rows_fill(writer, &single);
}

uint64_t rows_longest_gap(const struct row_writer *writer, uint64_t from, uint64_t to)
{
	uint64_t longest = 0;

	for (size_t i = 0; i < writer->rows.count; i++) {
		const struct image_row *row = &writer->rows.items[i];
		uint64_t start = MAX(row->offset, from), end = MIN(rows_end_of(writer, i), to);

		if (row->rule.kind == RULE_NONE && start < end)
			longest = MAX(longest, end - start);
	}
	return longest;
}

void rows_clear(struct row_writer *writer)
{
	free(writer->rows.items);
	writer->rows = (struct image_rows){};
}
