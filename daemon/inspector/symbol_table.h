/* One ELF symbol table. Only an index of its code is held; symbols and names stay in the file. */
#pragma once

#include "inspector/address_index.h"
#include "inspector/elf_file.h"
#include "inspector/image.h"

#define SYMBOL_NAME_SIZE 4096

/* A zeroed struct is an empty table. */
struct symbol_table {
	struct extent symbols, names;
	struct extent gnu_hash, sysv_hash; /* of the dynamic table */
	struct address_index index;
	bool indexed;
};

struct symbol_match {
	uint64_t address, size;
	uint64_t until; /* a look-up of any address from this one's up to here gives the same */
	char name[SYMBOL_NAME_SIZE];
};

/* Both read only headers, and refer to `file` from then on. */
void symbol_table_of_symtab(struct symbol_table *table, const struct elf_file *file);
void symbol_table_of_dynsym(struct symbol_table *table, const struct elf_file *file);
/*
 * The symbol that holds an address in the code of `program`, under the plainest of its names.
 * Failing that, a label without a size that is the last symbol before it, for the caller to judge.
 */
bool symbol_table_lookup(struct symbol_table *table, const struct elf_file *program,
			 uint64_t address, struct symbol_match *match);
/* A defined symbol. `symbol->name` becomes `name`. */
bool symbol_table_find(const struct symbol_table *table, const char *name,
		       struct image_symbol *symbol);
void symbol_table_visit(const struct symbol_table *table, const char *prefix,
			void (*visit)(void *context, const struct image_symbol *symbol),
			void *context);
/* The name of the symbol with this number, defined or not, or "". */
const char *symbol_table_name(const struct symbol_table *table, uint64_t number, char *to,
			      size_t capacity);
/* Frees the index; the table stays usable. */
void symbol_table_trim(struct symbol_table *table);
