/*
 * One ELF file of a workload. An "offset" is a position in the file; an "address" is one that the
 * file was linked for. Everything is read with pread, on first need.
 */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "inspector/finder.h"
#include "inspector/frame_names.h"
#include "rule.h"

#define BUILD_ID_TEXT_SIZE 129

struct elf_file;
struct image;

struct image_options {
	const char *path;            /* as the process sees it, to find debug files beside it */
	const struct finder *finder; /* outlives the image; may be NULL */
	size_t dwarf_budget; /* most bytes of DWARF to hold for this file; 0 for symbols only */
};

struct image_info {
	char build_id[BUILD_ID_TEXT_SIZE]; /* in hex, or empty */
	uint64_t code_start, code_end;     /* offsets that span its executable segments */
	bool has_unwind_data;
	/* These change as names are looked up. */
	bool has_symbols;       /* more than the dynamic ones */
	bool dwarf_over_budget; /* lines and inlines were given up */
	bool awaits_download;   /* names may be better once the file is opened anew */
};

/* The rule holds from `offset` to the next row's. */
struct image_row {
	uint64_t offset;
	struct unwind_rule rule;
};

struct image_rows {
	struct image_row *items;
	size_t count, capacity;
};

/* Takes `fd` over, even on failure. -ENOEXEC when it is no ELF file of this architecture. */
int image_open(int fd, const struct image_options *options, struct image **out);
void image_free(struct image *image);
DEFINE_CLEANUP(struct image, image_free)
const struct image_info *image_info(const struct image *image);
/* What its tables hold now; image_trim() frees what can be read again. */
size_t image_memory(const struct image *image);
void image_trim(struct image *image);
/* Holds from the next time that its DWARF is read. */
void image_set_dwarf_budget(struct image *image, size_t bytes);

/*
 * Replaces `rows` with those for the offsets from `start` up to `end`: rising, the first at
 * `start`, no two neighbours alike, and RULE_NONE in the gaps.
 */
int image_rows(struct image *image, uint64_t start, uint64_t end, struct image_rows *rows);
/* Names the instruction that holds `offset`; a caller's offset is already inside its call. */
void image_name(struct image *image, uint64_t offset, struct frame_names *names);
/* For many names, one check serves that the file has not been overwritten. */
bool image_is_intact(const struct image *image);
/* `names` starts empty. */
void image_name_unchecked(struct image *image, uint64_t offset, struct frame_names *names);

/* For the runtimes' readers. Each gives 0, or -ENOENT. */

struct image_symbol {
	const char *name;       /* as in the file; valid during a visit only */
	uint64_t address, size; /* for a thread-local variable, its offset in the TLS segment */
};

/* A defined symbol of any type: among the dynamic ones by their hash table, which is cheap. */
int image_find_export(struct image *image, const char *name, struct image_symbol *symbol);
/* The same, and then in the full symbol table. */
int image_find_symbol(struct image *image, const char *name, struct image_symbol *symbol);
/* Every defined symbol of either table whose name starts with `prefix`. */
int image_visit_symbols(struct image *image, const char *prefix,
			void (*visit)(void *context, const struct image_symbol *symbol),
			void *context);
int image_find_section(struct image *image, const char *name, uint64_t *address, uint64_t *size);
/* The bounds of the unwind entry that holds an address. */
int image_function_bounds(struct image *image, uint64_t address, uint64_t *start, uint64_t *end);
int image_offset_of(const struct image *image, uint64_t address, uint64_t *offset);
int image_address_of(const struct image *image, uint64_t offset, uint64_t *address);
int image_read(struct image *image, uint64_t address, void *to, size_t size);
/* For what the calls above do not cover. */
const struct elf_file *image_file(const struct image *image);
