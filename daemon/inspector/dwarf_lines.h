/* Inlined functions, files and lines from DWARF, within a budget of memory and of time. */
#pragma once

#include "inspector/elf_file.h"
#include "inspector/finder.h"
#include "inspector/frame_names.h"

struct dwarf_lines;

bool dwarf_is_present(const struct elf_file *file);
/* -EFBIG when it needs more than `budget` bytes; nothing has been inflated then. */
int dwarf_lines_open(const struct elf_file *file, const struct finder *finder, size_t budget,
		     struct dwarf_lines **out);
void dwarf_lines_free(struct dwarf_lines *lines);
DEFINE_CLEANUP(struct dwarf_lines, dwarf_lines_free)
/*
 * `function`, unless NULL, names the outermost function. Adds nothing on failure: -ENOENT, or
 * -EFBIG once the budget is spent.
 */
int dwarf_lines_name(struct dwarf_lines *lines, uint64_t address, const char *function,
		     struct frame_names *names);
/* 0 for NULL. */
size_t dwarf_lines_memory(const struct dwarf_lines *lines);
