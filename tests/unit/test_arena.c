#include "base/array.h"
#include "unit.h"
#include "unwind/arena.h"

#define WORDS (2 * CODE_PAGE_SIZE)
#define PAGES 64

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
	assert_int_equal(arena_add_page(fixture->arena, CODE_POINT(7, page * CODE_PAGE_SIZE),
					fixture->rows, count),
			 0);
}

static void churn(struct fixture *fixture, unsigned variety)
{
	unsigned seed = 1;

	for (int round = 0; round < 300; round++) {
		unsigned added = rand_r(&seed) % PAGES;

		add_page(fixture, added, variety);
		assert_int_not_equal(fixture->published[added].count, 0);
		for (unsigned page = 0; page < PAGES; page++) {
			const struct page_entry *entry = &fixture->published[page];
			unsigned offset = rand_r(&seed) % CODE_PAGE_SIZE;
			const struct unwind_rule *rule = arena_find_rule(
				fixture->arena, CODE_POINT(7, page * CODE_PAGE_SIZE + offset));

			assert_int_equal(rule != NULL, entry->count != 0);
			if (!rule)
				continue;
			assert_int_equal(rule->cfa_offset, cfa_at(page, offset, variety));
			assert_int_equal(fixture->words[entry->first - 1], entry->serial);
		}
	}
	assert_int_not_equal(arena_counters(fixture->arena)->pages_evicted, 0);
}

static void a_page_is_right_or_absent_under_eviction(void **state)
{
	churn(*state, 5);
}

static void running_out_of_rules_starts_afresh(void **state)
{
	churn(*state, 1000);
	assert_int_not_equal(arena_counters(((struct fixture *)*state)->arena)->resets, 0);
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
		assert_int_equal(arena_add_page(arena, CODE_POINT(7, 0), bad[i], 2), -EBADMSG);
	assert_int_equal(arena_add_page(arena, CODE_POINT(7, 0), NULL, 0), -EBADMSG);
	assert_null(arena_find_rule(arena, CODE_POINT(7, 0)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_page_is_right_or_absent_under_eviction, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(running_out_of_rules_starts_afresh, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(bad_rows_are_refused, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
