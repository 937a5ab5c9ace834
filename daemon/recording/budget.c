#include "recording/budget.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/units.h"

#define DEFAULT_LIMIT (256 * MIB)
/* The core and the inspector, with their libraries, before they hold anything. */
#define PROGRAM_BYTES (17 * MIB)
/* The maps that do not depend on the limit, with one timer on a small host. */
#define USUAL_KERNEL_BYTES (4 * MIB)
#define SMALLEST_SPARE (8 * MIB)
#define LARGEST_ARENA (64 * MIB)
#define TIGHTEST_SQUEEZE 4
/* So that the caches are not let out only to be cut again. */
#define CALM_BEFORE_RELEASE_NS (30 * SECOND_NS)

static size_t spare_of(uint64_t limit, uint64_t kernel_bytes)
{
	return MAX(limit, PROGRAM_BYTES + kernel_bytes + SMALLEST_SPARE) - PROGRAM_BYTES -
	       kernel_bytes;
}

/*
 * At their worst these add up to less than the spare memory: one file's DWARF comes on top of the
 * inspector's share, and the names and the queue can each hold twice theirs for a moment.
 */
static void share_out(struct budget *budget, size_t spare, bool is_passed)
{
	size_t for_caches = spare >> budget->squeeze;
	/* Samples are worth more than what can be read again, so they give way last. */
	size_t for_samples = is_passed ? MAX(for_caches, SMALLEST_SPARE) : spare;

	budget->inspector = budget->dwarf = for_caches / 6;
	budget->lexicon = MAX(for_caches, SMALLEST_SPARE / 2) / 16;
	budget->tally = for_samples / 64;
	budget->queue = for_samples / 16;
	budget->profile = for_samples / 4;
}

struct budget budget_new(uint64_t limit)
{
	struct budget budget = { .limit = limit ?: DEFAULT_LIMIT };

	/* The arena is allocated whole, so it alone does not take what it could. */
	budget.arena = MIN(MAX(budget.limit / 64, MIB), LARGEST_ARENA);
	share_out(&budget, spare_of(budget.limit, USUAL_KERNEL_BYTES + budget.arena), false);
	return budget;
}

enum budget_verdict budget_review(struct budget *budget, uint64_t total, uint64_t kernel_bytes,
				  uint64_t now_ns)
{
	enum budget_verdict verdict = BUDGET_HOLDS;

	if (total > budget->limit - budget->limit / 8 && budget->squeeze < TIGHTEST_SQUEEZE) {
		budget->squeeze++;
		budget->squeezes++;
		verdict = BUDGET_SQUEEZED;
	} else if (total > budget->limit) {
		verdict = BUDGET_PASSED;
	}
	if (total > budget->limit - budget->limit / 4) {
		budget->squeezed_ns = now_ns;
	} else if (budget->squeeze && now_ns - budget->squeezed_ns > CALM_BEFORE_RELEASE_NS) {
		budget->squeeze--;
		budget->squeezed_ns = now_ns;
	}
	share_out(budget, spare_of(budget->limit, kernel_bytes), verdict == BUDGET_PASSED);
	return verdict;
}
