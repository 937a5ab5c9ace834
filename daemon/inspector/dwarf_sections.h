/*
 * libdw loads and inflates every debug section of a file that it is given, and opens the files
 * that those name. So it gets an ELF file made in memory, with only what naming needs.
 */
#pragma once

#include <elfutils/libdw.h>

#include "inspector/elf_file.h"

/* Starts as zero. */
struct dwarf_sections {
	void *memory;
	size_t size;
	Elf *elf;
};

/* What dwarf_sections_load() would allocate. */
uint64_t dwarf_sections_size(const struct elf_file *file);
int dwarf_sections_load(struct dwarf_sections *sections, const struct elf_file *file, size_t limit);
void dwarf_sections_clear(struct dwarf_sections *sections);
