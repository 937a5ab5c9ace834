/* Lays a file's sources of unwind rules over each other, the most trusted on top. */
#include "base/array.h"
#include "inspector/image_parts.h"
#include "inspector/known_code.h"
#include "inspector/start_files.h"

/* Shorter runs without a rule are the padding between functions. */
#define LONGEST_PADDING 64
/* A gap of this size is more than the start files leave: the code was built without .eh_frame. */
#define GAP_WORTH_A_DEBUG_FILE 4096

static void fill_from_cfi(struct cfi_table *table, struct row_writer *writer)
{
	struct row_writer rows = rows_begin(writer->start, writer->end);

	cfi_table_rows(table, &rows);
	rows_fill(writer, &rows);
}

static void fill_from_go(struct go_module *go, struct row_writer *writer)
{
	struct row_writer rows = rows_begin(writer->start, writer->end);

	go_table_rows(go, &rows);
	rows_fill(writer, &rows);
}

/* An executable segment can also hold headers and constants, which have no rules. */
static bool lacks_rules_for_text(const struct image *image, const struct row_writer *writer)
{
	struct elf_section text;
	uint64_t start, end;

	if (!elf_section_named(image->file, ".text", &text))
		return false;
	start = text.header.sh_addr;
	end = start + text.bytes.size;
	return rows_longest_gap(writer, start, end) >=
	       MIN(GAP_WORTH_A_DEBUG_FILE, text.bytes.size / 2);
}

static void fill_from_debug_frame(struct image *image, struct row_writer *writer)
{
	if (rows_longest_gap(writer, writer->start, writer->end) <= LONGEST_PADDING)
		return;
	if (!cfi_table_exists(&image->debug_frame) && lacks_rules_for_text(image, writer) &&
	    image_debug_file(image))
		cfi_table_of_debug_frame(&image->debug_frame, image->debug);
	if (cfi_table_exists(&image->debug_frame))
		fill_from_cfi(&image->debug_frame, writer);
}

static void collect(struct image *image, struct row_writer *writer)
{
	struct go_module *go = image_go_module(image);

	if (image->has_trampolines)
		known_code_patterns(image->file, writer);
	known_code_entry(image->file, &image->eh_frame, writer);
	if (go)
		fill_from_go(go, writer);
	fill_from_cfi(&image->eh_frame, writer);
	if (image->stubs.start < writer->end && image->stubs.end > writer->start)
		plt_rows(image->file, writer);
	/* Go's .debug_frame is large, and repeats its table. */
	if (!go)
		fill_from_debug_frame(image, writer);
	known_code_infer(image->file, writer);
	start_files_rows(image->file, writer);
}

static int add_segment(struct image *image, const struct elf_segment *segment, uint64_t start,
		       uint64_t end, struct image_rows *rows)
{
	uint64_t shift = segment->address - segment->offset;
	AUTO_CLEAR(rows_clear) struct row_writer writer = rows_begin(start + shift, end + shift);
	int error;

	collect(image, &writer);
	error = writer.error;
	if (!error && !rows->count) {
		/* The usual page has one segment, whose rows need no copy. */
		writer.rows = TAKE(*rows, writer.rows);
		for (size_t i = 0; i < rows->count; i++)
			rows->items[i].offset -= shift;
		return 0;
	}
	for (size_t i = 0; i < writer.rows.count && !error; i++)
		error = rows_append(rows, writer.rows.items[i].offset - shift,
				    &writer.rows.items[i].rule);
	return error;
}

/* The executable segment with the first bytes at or after an offset. */
static const struct elf_segment *next_code(const struct elf_file *file, uint64_t offset)
{
	const struct elf_segment *next = NULL;

	for (size_t i = 0; i < file->segment_count; i++) {
		const struct elf_segment *segment = &file->segments[i];

		if (segment->executable && segment->offset + segment->size > offset &&
		    (!next || segment->offset < next->offset))
			next = segment;
	}
	return next;
}

int image_rows(struct image *image, uint64_t start, uint64_t end, struct image_rows *rows)
{
	int error = 0;

	rows->count = 0;
	if (start < end && elf_file_has_changed(image->file))
		return rows_append(rows, start, &(struct unwind_rule){});
	while (start < end && !error) {
		const struct elf_segment *segment = next_code(image->file, start);
		uint64_t stop;

		if (segment && segment->offset <= start) {
			stop = MIN(end, segment->offset + segment->size);
			error = add_segment(image, segment, start, stop, rows);
		} else {
			stop = segment ? segment->offset : end;
			error = rows_append(rows, start, &(struct unwind_rule){});
		}
		start = stop;
	}
	return error;
}
