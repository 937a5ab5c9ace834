/* A file's call frame information, by address. */
#pragma once

#include "inspector/address_index.h"
#include "inspector/cfi_entry.h"
#include "inspector/elf_file.h"
#include "inspector/pair_table.h"
#include "inspector/rows.h"

/* A zeroed struct is an empty table. */
struct cfi_table {
	struct cfi_section section;
	/* The linker's sorted table is searched where it lies. Without one, an index is built. */
	const struct elf_file *file; /* set with the former only */
	struct pair_table search_table;
	struct cie last_cie; /* most entries share one */
	struct address_index index;
	bool indexed;
	struct elf_section compressed; /* its content becomes `inflated` on first use */
	void *inflated;
};

/* Both read only headers, and refer to `file` from then on. */
void cfi_table_of_eh_frame(struct cfi_table *table, const struct elf_file *file);
void cfi_table_of_debug_frame(struct cfi_table *table, const struct elf_file *file);
bool cfi_table_exists(const struct cfi_table *table);
void cfi_table_rows(struct cfi_table *table, struct row_writer *writer);
/* The bounds of the entry that holds an address. */
bool cfi_table_bounds(struct cfi_table *table, uint64_t address, uint64_t *start, uint64_t *end);
/* Where the first entry above an address starts, or UINT64_MAX. */
uint64_t cfi_table_next_start(struct cfi_table *table, uint64_t address);
size_t cfi_table_memory(const struct cfi_table *table);
/* Frees all that it holds; the table stays usable. */
void cfi_table_trim(struct cfi_table *table);
