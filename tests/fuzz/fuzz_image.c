/* Everything that reads an ELF file: CFI, symbols, MiniDebugInfo, DWARF and Go's table. */
#include "base/array.h"
#include "fuzz.h"
#include "inspector/image.h"

#define MAX_NAMED_ROWS 32

/* The input is also its own debug file. */
static int find_again(void *context, enum finder_place place, const char *name)
{
	return dup(*(int *)context);
}

static void ignore_symbol(void *context, const struct image_symbol *symbol)
{
}

static void check_rows(const struct image_rows *rows, uint64_t end)
{
	if (!rows->count || rows->items[0].offset || rows->items[rows->count - 1].offset >= end)
		abort();
	for (size_t i = 1; i < rows->count; i++)
		if (rows->items[i].offset <= rows->items[i - 1].offset ||
		    rows->items[i].rule.kind >= RULE_KIND_COUNT)
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autoclose int fd = file_of(data, size);
	const struct finder finder = { find_again, &fd };
	const struct image_options options = { "/bin/input", &finder, 1 << 20 };
	AUTO_CLEAR(frame_names_clear) struct frame_names names = {};
	AUTO(image_free) struct image *image = NULL;
	struct image_rows rows = {};
	struct image_symbol symbol;

	if (image_open(dup(fd), &options, &image))
		return 0;
	if (!image_rows(image, 0, CODE_PAGE_SIZE, &rows))
		check_rows(&rows, CODE_PAGE_SIZE);
	for (size_t i = 0; i < MIN(rows.count, MAX_NAMED_ROWS); i++)
		image_name(image, rows.items[i].offset, &names);
	image_trim(image);
	image_find_symbol(image, "outer", &symbol);
	image_visit_symbols(image, "o", ignore_symbol, NULL);
	free(rows.items);
	return 0;
}
