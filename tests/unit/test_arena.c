/* The arena of unwind rows, as the cold path and as BPF see it. */
#include "base/array.h"
#include "random.h"
#include "unit.h"
#include "unwind/arena.h"

#define WORDS (2 * CODE_PAGE_SIZE)
#define PAGES 64
#define SEEDS 4
#define ROUNDS 150
#define FILE_ID 7

struct fixture {
	uint32_t words[WORDS];
	struct common_tables common;
	struct page_entry published[PAGES];
	struct image_row rows[CODE_PAGE_SIZE];
	struct arena *arena;
};

static void publish(void *context, uint64_t page, const struct page_entry *entry)
{
	struct fixture *fixture = context;

	fixture->published[page % PAGES] = entry ? *entry : (struct page_entry){};
}

static int set_up(void **state)
{
	struct fixture *fixture = *state = calloc(1, sizeof(*fixture));

	return !fixture || arena_new(&(struct arena_memory){ fixture->words, WORDS,
							     &fixture->common, publish, fixture },
				     &fixture->arena);
}

static int tear_down(void **state)
{
	arena_free(((struct fixture *)*state)->arena);
	free(*state);
	return 0;
}

#define arena_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

/* A page's rows follow from its number, so any answer can be checked. */
static unsigned spacing_of(unsigned page)
{
	return 1 + page * page % 97;
}

static int cfa_at(unsigned page, unsigned offset, unsigned variety)
{
	return (int)(page * variety + offset / spacing_of(page) % variety);
}

static void add_page(struct fixture *fixture, unsigned page, unsigned variety)
{
	size_t count = 0;

	for (unsigned offset = 0; offset < CODE_PAGE_SIZE; offset += spacing_of(page))
		fixture->rows[count++] =
			(struct image_row){ page * CODE_PAGE_SIZE + offset,
					    { .kind = RULE_OFFSET,
					      .cfa_offset = cfa_at(page, offset, variety) } };
	assert_int_equal(arena_add_page(fixture->arena, CODE_POINT(FILE_ID, page * CODE_PAGE_SIZE),
					fixture->rows, count),
			 0);
}

/* What BPF makes of the shared memory. */
static const struct unwind_rule *shared_rule(const struct fixture *fixture,
					     const struct page_entry *entry, unsigned page,
					     unsigned offset)
{
	unsigned index = offset / spacing_of(page);
	uint32_t row = fixture->words[entry->first + index];

	assert_true(index < entry->count);
	assert_int_equal(fixture->words[entry->first - 1], entry->serial);
	assert_int_equal(ROW_OFFSET(row), index * spacing_of(page));
	return &fixture->common.rules[ROW_RULE(row)];
}

/* Each run is its serial number and its rows. */
static void assert_runs_apart(const struct fixture *fixture, const struct page_entry *added)
{
	assert_in_range(added->first, 1, WORDS - added->count);
	for (size_t page = 0; page < PAGES; page++) {
		const struct page_entry *other = &fixture->published[page];

		if (other != added && other->count)
			assert_true(other->first + other->count < added->first ||
				    added->first + added->count < other->first);
	}
}

static void assert_right_or_absent(const struct fixture *fixture, unsigned page, unsigned offset,
				   unsigned variety)
{
	const struct page_entry *entry = &fixture->published[page];
	const struct unwind_rule *rule = arena_find_rule(
		fixture->arena, CODE_POINT(FILE_ID, page * CODE_PAGE_SIZE + offset));

	assert_int_equal(rule != NULL, entry->count != 0);
	if (!rule)
		return;
	assert_int_equal(rule->cfa_offset, cfa_at(page, offset, variety));
	assert_ptr_equal(rule, shared_rule(fixture, entry, page, offset));
}

static void churn(struct fixture *fixture, uint64_t seed, unsigned variety)
{
	for (int round = 0; round < ROUNDS; round++) {
		unsigned added = random_below(&seed, PAGES);

		add_page(fixture, added, variety);
		assert_int_not_equal(fixture->published[added].count, 0);
		assert_runs_apart(fixture, &fixture->published[added]);
		for (unsigned page = 0; page < PAGES; page++)
			assert_right_or_absent(fixture, page, random_below(&seed, CODE_PAGE_SIZE),
					       variety);
	}
}

static void a_page_is_right_or_absent_under_eviction(void **state)
{
	struct fixture *fixture = *state;

	for (uint64_t seed = 0; seed < SEEDS; seed++)
		churn(fixture, seed, 5);
	assert_int_not_equal(arena_counters(fixture->arena)->pages_evicted, 0);
	assert_int_equal(arena_counters(fixture->arena)->resets, 0);
}

static void running_out_of_rules_starts_afresh(void **state)
{
	struct fixture *fixture = *state;

	for (uint64_t seed = 0; seed < SEEDS; seed++)
		churn(fixture, seed, 1000);
	assert_int_not_equal(arena_counters(fixture->arena)->resets, 0);
}

static void the_oldest_of_too_many_small_pages_give_way(void **state)
{
	struct arena *arena = ((struct fixture *)*state)->arena;
	const uint64_t excess = 10;

	for (uint64_t page = 0; page < ARENA_MAX_PAGES + excess; page++) {
		const struct image_row row = { page * CODE_PAGE_SIZE, { .kind = RULE_END } };

		assert_int_equal(arena_add_page(arena, CODE_POINT(FILE_ID, row.offset), &row, 1),
				 0);
	}
	for (uint64_t page = 0; page < ARENA_MAX_PAGES + excess; page++)
		assert_int_equal(
			!arena_find_rule(arena, CODE_POINT(FILE_ID, page * CODE_PAGE_SIZE)),
			page < excess);
	assert_int_equal(arena_counters(arena)->pages_evicted, excess);
}

static void one_page_cannot_use_up_the_rules(void **state)
{
	struct fixture *fixture = *state;

	/* Page 0 has a row for each byte, and here each has a rule of its own. */
	add_page(fixture, 0, CODE_PAGE_SIZE);
	assert_right_or_absent(fixture, 0, 100, CODE_PAGE_SIZE);
	assert_int_equal(
		arena_find_rule(fixture->arena, CODE_POINT(FILE_ID, CODE_PAGE_SIZE - 1))->kind,
		RULE_UNSUPPORTED);
	add_page(fixture, 1, 5);
	assert_right_or_absent(fixture, 1, 100, 5);
	assert_int_equal(arena_counters(fixture->arena)->resets, 0);
}

static void bad_rows_are_refused(void **state)
{
	struct arena *arena = ((struct fixture *)*state)->arena;
	const struct image_row bad[][2] = {
		{ { 1 }, { 2 } },
		{ { 0 }, { 0 } },
		{ { 0 }, { CODE_PAGE_SIZE } },
		{ { 0 }, { 1, { .kind = RULE_KIND_COUNT } } },
		{ { 0 }, { 1, { .fp_place = PLACE_COUNT } } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(arena_add_page(arena, CODE_POINT(FILE_ID, 0), bad[i], 2),
				 -EBADMSG);
	assert_int_equal(arena_add_page(arena, CODE_POINT(FILE_ID, 0), NULL, 0), -EBADMSG);
	assert_null(arena_find_rule(arena, CODE_POINT(FILE_ID, 0)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		arena_test(a_page_is_right_or_absent_under_eviction),
		arena_test(running_out_of_rules_starts_afresh),
		arena_test(the_oldest_of_too_many_small_pages_give_way),
		arena_test(one_page_cannot_use_up_the_rules),
		arena_test(bad_rows_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
