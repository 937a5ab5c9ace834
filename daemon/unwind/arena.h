/*
 * The unwind rows of the pages of code that run, in memory that BPF reads. Runs of rows are laid
 * end to end in a circle, so the oldest gives way to the newest and nothing fragments.
 */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "inspector/image.h"
#include "tables.h"

#define ARENA_MAX_PAGES 8192

struct arena;

struct arena_memory {
	uint32_t *words;
	size_t word_count; /* more than CODE_PAGE_SIZE */
	struct common_tables *common;
	/* Tells BPF where a page's rows are, or with a NULL entry that they are gone. */
	void (*publish)(void *context, uint64_t page, const struct page_entry *entry);
	void *context;
};

struct arena_counters {
	uint64_t pages_loaded, pages_evicted, resets;
};

int arena_new(const struct arena_memory *memory, struct arena **out);
void arena_free(struct arena *arena);
DEFINE_CLEANUP(struct arena, arena_free)

/* Stores the page that holds `point`. -EBADMSG when the rows are not what image_rows() promises. */
int arena_add_page(struct arena *arena, uint64_t point, const struct image_row *rows, size_t count);
/* NULL when the page is not loaded. */
const struct unwind_rule *arena_find_rule(const struct arena *arena, uint64_t point);
/* Forgets every page and rule. */
void arena_reset(struct arena *arena);
const struct arena_counters *arena_counters(const struct arena *arena);
