#include "unwind/arena.h"

#include <string.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/hashmap.h"
#include "base/intern.h"

/* So that no one page, however it was made, uses up the list of rules. */
#define MAX_NEW_RULES_PER_PAGE 2048
#define RECENT_RULES 509

struct run {
	uint64_t page;
	struct page_entry entry;
};

struct arena {
	struct arena_memory memory;
	struct run runs[ARENA_MAX_PAGES]; /* a queue, oldest first */
	size_t oldest, run_count;
	struct hashmap runs_by_page;
	size_t next_word;
	uint32_t last_serial;
	struct intern rules;
	struct arena_counters counters;
};

static int rule_number(struct arena *arena, const struct unwind_rule *rule)
{
	size_t known = arena->rules.count;
	int number = intern_add(&arena->rules, rule, sizeof(*rule));

	if (number == (int)known)
		arena->memory.common->rules[number] = *rule;
	return number;
}

int arena_new(const struct arena_memory *memory, struct arena **out)
{
	struct arena *arena = calloc(1, sizeof(*arena));

	if (!arena)
		return -ENOMEM;
	arena->memory = *memory;
	*out = arena;
	return 0;
}

void arena_free(struct arena *arena)
{
	if (!arena)
		return;
	hashmap_clear(&arena->runs_by_page, NULL);
	intern_clear(&arena->rules);
	free(arena);
}

static void evict_oldest(struct arena *arena)
{
	const struct run *run = &arena->runs[arena->oldest];

	arena->memory.publish(arena->memory.context, run->page, NULL);
	/* A search that is under way sees this before it can see any of the next run. */
	__atomic_store_n(&arena->memory.words[run->entry.first - 1], 0, __ATOMIC_SEQ_CST);
	hashmap_remove(&arena->runs_by_page, &run->page, sizeof(run->page));
	arena->oldest = (arena->oldest + 1) % ARENA_MAX_PAGES;
	arena->run_count--;
	arena->counters.pages_evicted++;
}

static void evict_between(struct arena *arena, size_t start, size_t end)
{
	while (arena->run_count) {
		size_t header = arena->runs[arena->oldest].entry.first - 1;

		if (header < start || header >= end)
			return;
		evict_oldest(arena);
	}
}

static size_t make_room(struct arena *arena, size_t size)
{
	if (arena->run_count == ARENA_MAX_PAGES)
		evict_oldest(arena);
	if (arena->next_word + size > arena->memory.word_count) {
		evict_between(arena, arena->next_word, arena->memory.word_count);
		arena->next_word = 0;
	}
	evict_between(arena, arena->next_word, arena->next_word + size);
	return arena->next_word;
}

void arena_reset(struct arena *arena)
{
	while (arena->run_count)
		evict_oldest(arena);
	intern_clear(&arena->rules);
	memset(arena->memory.common->rule_cache, 0, sizeof(arena->memory.common->rule_cache));
	arena->counters.resets++;
	arena->memory.common->rule_salt =
		hash_word(arena->counters.resets) >> (64 - FILE_ID_BITS - FILE_OFFSET_BITS);
}

static bool rows_are_valid(uint64_t start, const struct image_row *rows, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct unwind_rule *rule = &rows[i].rule;

		if (rows[i].offset - start >= CODE_PAGE_SIZE ||
		    (i && rows[i].offset <= rows[i - 1].offset) || rule->kind >= RULE_KIND_COUNT ||
		    MAX(rule->return_place, MAX(rule->fp_place, rule->base_place)) >= PLACE_COUNT)
			return false;
	}
	return count && rows[0].offset == start;
}

/* Most rows of a page share a few rules, which differ in these fields. */
static size_t recent_place(const struct unwind_rule *rule)
{
	return ((uint32_t)rule->cfa_offset / 8 + (uint32_t)rule->fp_offset * 3 +
		(uint32_t)rule->base_offset * 5) %
	       RECENT_RULES;
}

static int write_rows(struct arena *arena, uint32_t *words, const struct image_row *rows,
		      size_t count)
{
	static const struct unwind_rule unsupported = { .kind = RULE_UNSUPPORTED };
	size_t rule_limit = arena->rules.count + MAX_NEW_RULES_PER_PAGE - 1;
	uint16_t recent[RECENT_RULES] = {};

	for (size_t i = 0; i < count; i++) {
		const struct unwind_rule *rule = &rows[i].rule;
		uint16_t *guess = &recent[recent_place(rule)];
		int number = *guess;

		if (memcmp(rule, &arena->memory.common->rules[number], sizeof(*rule)) != 0)
			number = intern_find(&arena->rules, rule, sizeof(*rule));
		if (number < 0)
			number = rule_number(arena,
					     arena->rules.count < rule_limit ? rule : &unsupported);
		if (number < 0)
			return number;
		*guess = number;
		words[i] = ROW(rows[i].offset % CODE_PAGE_SIZE, number);
	}
	return 0;
}

int arena_add_page(struct arena *arena, uint64_t point, const struct image_row *rows, size_t count)
{
	uint64_t page = point >> CODE_PAGE_SHIFT;

	if (!rows_are_valid(CODE_POINT_OFFSET(page << CODE_PAGE_SHIFT), rows, count))
		return -EBADMSG;
	if (hashmap_get(&arena->runs_by_page, &page, sizeof(page)))
		return 0;
	if (arena->rules.count + MAX_NEW_RULES_PER_PAGE > MAX_RULES)
		arena_reset(arena);
	if (!arena->rules.count &&
	    rule_number(arena, &(struct unwind_rule){ .kind = RULE_NONE }) < 0)
		return -ENOMEM;

	size_t header = make_room(arena, count + 1);
	struct run *run = &arena->runs[(arena->oldest + arena->run_count) % ARENA_MAX_PAGES];
	int r = write_rows(arena, &arena->memory.words[header + 1], rows, count);

	if (r < 0 || (r = hashmap_put(&arena->runs_by_page, &page, sizeof(page), run)) < 0)
		return r;
	/* A serial's low half is no rule's number, so no row can be mistaken for one. */
	arena->last_serial = (arena->last_serial + 1) | 0x8000;
	*run = (struct run){ page, { header + 1, count, arena->last_serial } };
	arena->memory.words[header] = arena->last_serial;
	arena->run_count++;
	arena->next_word = header + 1 + count;
	arena->memory.publish(arena->memory.context, page, &run->entry);
	arena->counters.pages_loaded++;
	return 0;
}

const struct unwind_rule *arena_find_rule(const struct arena *arena, uint64_t point)
{
	uint64_t page = point >> CODE_PAGE_SHIFT;
	const struct run *run = hashmap_get(&arena->runs_by_page, &page, sizeof(page));

	if (!run)
		return NULL;
	const uint32_t *row = &arena->memory.words[run->entry.first];

	for (size_t count = run->entry.count; count > 1; count -= count / 2)
		if (ROW_OFFSET(row[count / 2]) <= point % CODE_PAGE_SIZE)
			row += count / 2;
	return &arena->memory.common->rules[ROW_RULE(*row)];
}

const struct arena_counters *arena_counters(const struct arena *arena)
{
	return &arena->counters;
}
