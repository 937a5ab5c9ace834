/* The inside of an image, for image.c, image_rows.c and image_names.c. */
#pragma once

#include "inspector/cfi_table.h"
#include "inspector/dwarf_lines.h"
#include "inspector/go_table.h"
#include "inspector/image.h"
#include "inspector/plt.h"
#include "inspector/symbol_table.h"

/* In the order in which they are asked. */
enum symbol_source {
	SYMBOLS_FULL, /* the debug file's where the file has none */
	SYMBOLS_DYNAMIC,
	SYMBOLS_MINI,
	SYMBOL_SOURCE_COUNT,
};

struct image {
	struct image_info info;
	char *path;
	const struct finder *finder;
	size_t dwarf_budget;
	/* Names are asked in order, so the unwind entry and the symbol found last often serve
	 * again. */
	uint64_t last_start, last_end;
	struct last_function {
		uint64_t from, until;
		char *name;
	} last_function;
	struct plt_span stubs;
	bool has_trampolines;
	struct elf_file *file;
	struct cfi_table eh_frame, debug_frame;
	struct symbol_table symbols[SYMBOL_SOURCE_COUNT];
	/* Each of these is looked for on first need. */
	struct elf_file *debug, *mini;
	struct go_module go;
	struct dwarf_lines *lines;
	bool tried_debug, tried_mini, tried_go, tried_lines;
};

/* Each gives NULL when the file has none. */
const struct elf_file *image_debug_file(struct image *image);
struct go_module *image_go_module(struct image *image);
/* Perhaps an empty one. */
struct symbol_table *image_symbols(struct image *image, enum symbol_source source);
