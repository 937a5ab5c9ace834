/* The linker's stubs for calls between files. They have no symbols, and mostly no CFI. */
#pragma once

#include "inspector/elf_file.h"
#include "inspector/rows.h"

struct plt_stub {
	uint64_t start;
	uint32_t symbol;   /* the dynamic symbol that it calls, or 0 */
	uint64_t resolver; /* else the address of the IFUNC that chose its target, or 0 */
};

/* Addresses that cover all of a file's stubs, and perhaps other code between them. */
struct plt_span {
	uint64_t start, end;
};

struct plt_span plt_span_of(const struct elf_file *file);
void plt_rows(const struct elf_file *file, struct row_writer *writer);
/* False when the address is in no PLT. */
bool plt_find_stub(const struct elf_file *file, uint64_t address, struct plt_stub *stub);
