/*
 * Everything that reads an ELF file: CFI, symbols, MiniDebugInfo, DWARF, Go's table, and what the
 * runtimes look for when they attach.
 */
#include "base/array.h"
#include "fuzz.h"
#include "runtime/ruby/thread_local.h"

#define MAX_NAMED_ROWS 32
#define DWARF_BUDGET (1024 * 1024UL)
#define MEMORY_BUDGET (64 * 1024UL)

/* The input is also its own debug file. */
static int find_again(void *context, enum finder_place place, const char *name)
{
	return dup(*(int *)context);
}

static void ignore_symbol(void *context, const struct image_symbol *symbol)
{
}

/* The process's memory is the file, as it was linked. */
static int read_image(void *image, uint64_t address, void *to, size_t size)
{
	return image_read(image, address, to, size);
}

static void check_rows(const struct image_rows *rows)
{
	require(rows->count && rows->items[0].offset == 0);
	require(rows->items[rows->count - 1].offset < CODE_PAGE_SIZE);
	for (size_t i = 1; i < rows->count; i++) {
		require(rows->items[i].offset > rows->items[i - 1].offset);
		require(rows->items[i].rule.kind < RULE_KIND_COUNT);
	}
}

static void name_rows(struct image *image)
{
	AUTO_CLEAR(frame_names_clear) struct frame_names names = {};
	struct image_rows rows = {};

	if (image_rows(image, 0, CODE_PAGE_SIZE, &rows) == 0)
		check_rows(&rows);
	for (size_t i = 0; i < MIN(rows.count, MAX_NAMED_ROWS); i++)
		image_name(image, rows.items[i].offset, &names);
	free(rows.items);
}

static void attach(const struct runtime *runtime, struct image *image)
{
	struct memory memory = { read_image, image, MEMORY_BUDGET };
	const struct runtime_target target = { &memory, image };
	struct runtime_description description = {};
	struct problem problem;
	void *instance;

	if (!runtime->recognise(image) || runtime->attach(&target, &instance, &problem) < 0)
		return;
	runtime->describe(instance, &description, &problem);
	runtime->detach(instance);
}

/* Ruby comes to this only after it has found its objects, which no mutation would make. */
static void find_thread_locals(struct image *image)
{
	struct memory memory = { read_image, image, MEMORY_BUDGET };
	struct thread_local_block block;
	uint64_t size;

	thread_local_locate(&(struct runtime_target){ &memory, image }, &block, &size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autoclose int fd = file_of(data, size);
	const struct finder finder = { find_again, &fd };
	const struct image_options options = { "/bin/input", &finder, DWARF_BUDGET };
	AUTO(image_free) struct image *image = NULL;
	struct image_symbol symbol;

	if (image_open(dup(fd), &options, &image) < 0)
		return 0;
	name_rows(image);
	image_memory(image);
	image_trim(image);
	image_find_symbol(image, "outer", &symbol);
	image_visit_symbols(image, "o", ignore_symbol, NULL);
	for (uint32_t kind = RUNTIME_NONE + 1; kind < RUNTIME_COUNT; kind++)
		attach(runtime_get(kind), image);
	find_thread_locals(image);
	return 0;
}
