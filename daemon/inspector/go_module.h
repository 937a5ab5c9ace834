/* Where the parts of a Go program's own symbol table are. Go 1.18 and later. */
#pragma once

#include "inspector/elf_file.h"
#include "inspector/pair_table.h"

struct go_module {
	bool before_1_20;
	uint8_t instruction_size;
	uint32_t function_count;
	uint64_t text; /* the address that the table's offsets count from */
	struct extent names, units, files, values, functions;
	struct extent function_data; /* holds the trees of inlined calls; may be empty */
	struct pair_table starts;    /* the head of `functions` */
};

/* Looks at headers only. */
bool go_is_present(const struct elf_file *file);
bool go_module_find(const struct elf_file *file, struct go_module *module);
