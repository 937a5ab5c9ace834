/* How memory_limit is shared out, and squeezed. */
#include "base/clock.h"
#include "base/units.h"
#include "recording/budget.h"
#include "unit.h"

#define LIMIT (256 * MIB)
#define KERNEL (8 * MIB)

static size_t worst_case(const struct budget *budget)
{
	return budget->inspector + budget->dwarf + 2 * budget->lexicon + 2 * budget->queue +
	       budget->tally + budget->profile;
}

static void the_shares_leave_room_for_the_program_and_the_maps(void **state)
{
	for (uint64_t limit = 32 * MIB; limit < 4096 * MIB; limit *= 2) {
		struct budget budget = budget_new(limit);

		for (uint64_t kernel = 4 * MIB; kernel + 25 * MIB <= limit; kernel *= 2) {
			assert_int_equal(budget_review(&budget, 0, kernel, 0), BUDGET_HOLDS);
			assert_true(worst_case(&budget) + kernel + 16 * MIB <= limit);
		}
	}
}

static void caches_give_way_before_samples(void **state)
{
	struct budget budget = budget_new(LIMIT);

	budget_review(&budget, 0, KERNEL, 0);

	struct budget loose = budget;

	assert_int_equal(budget_review(&budget, LIMIT - MIB, KERNEL, 0), BUDGET_SQUEEZED);
	assert_int_equal(budget.inspector, loose.inspector / 2);
	while (budget_review(&budget, LIMIT - MIB, KERNEL, 0) == BUDGET_SQUEEZED)
		assert_int_equal(budget.profile, loose.profile);
	assert_int_equal(budget_review(&budget, LIMIT + 1, KERNEL, 0), BUDGET_PASSED);
	assert_in_range(budget.profile, MIB, loose.profile / 8);
}

static void a_squeeze_ends_only_after_a_calm(void **state)
{
	struct budget budget = budget_new(LIMIT);

	budget_review(&budget, LIMIT, KERNEL, SECOND_NS);
	budget_review(&budget, LIMIT / 2, KERNEL, 2 * SECOND_NS);
	assert_int_equal(budget.squeeze, 1);
	budget_review(&budget, LIMIT / 5 * 4, KERNEL, HOUR_NS);
	assert_int_equal(budget.squeeze, 1);
	budget_review(&budget, LIMIT / 2, KERNEL, 2 * HOUR_NS);
	assert_int_equal(budget.squeeze, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_shares_leave_room_for_the_program_and_the_maps),
		cmocka_unit_test(caches_give_way_before_samples),
		cmocka_unit_test(a_squeeze_ends_only_after_a_calm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
