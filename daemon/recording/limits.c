/* Keeps the profiler within memory_limit and cpu_limit. */
#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "recording/internal.h"

#define CALM_REVIEW_NS (4 * SECOND_NS)
#define INSPECTOR_RENEWAL_PAUSE_NS MINUTE_NS
#define GOVERN_NS (2 * SECOND_NS)
#define LARGEST_DIVISOR 64

struct inspector_limits limits_of_inspector(const struct profiler *profiler)
{
	const struct budget *budget = &profiler->budget;

	/* The last is a backstop against a file that fools the shares. */
	return (struct inspector_limits){ budget->inspector,
					  profiler->no_source_lines ? 0 : budget->dwarf,
					  budget->limit / 3 * 2 };
}

/* What the inspector holds for processes, or has lost to fragments, goes only with it. */
static void last_resort(struct profiler *profiler, const struct memory_use *use, uint64_t now)
{
	if (use->helpers > profiler->budget.limit / 4 &&
	    (!profiler->renewed_ns || now - profiler->renewed_ns > INSPECTOR_RENEWAL_PAUSE_NS)) {
		upkeep_sweep(profiler);
		client_renew(profiler->client);
		profiler->renewed_ns = now;
	} else if (!TAKE(profiler->warned_of_limit, true)) {
		log_warning("using %u MiB, %u of it in the kernel's maps, although the caches are "
			    "at their smallest; raise memory_limit, or record fewer events",
			    (unsigned)((use->core + use->helpers + use->kernel) / MIB),
			    (unsigned)(use->kernel / MIB));
	}
}

static void review_memory(struct profiler *profiler, uint64_t now)
{
	struct memory_use use = accounting_memory(profiler);
	uint64_t total = use.core + use.helpers + use.kernel;
	enum budget_verdict verdict = budget_review(&profiler->budget, total, use.kernel, now);
	struct inspector_limits limits = limits_of_inspector(profiler);

	client_set_limits(profiler->client, &limits);
	profiler->over_limit = verdict == BUDGET_PASSED;
	if (verdict == BUDGET_SQUEEZED)
		upkeep_sweep(profiler);
	else if (verdict == BUDGET_PASSED)
		last_resort(profiler, &use, now);
	/* Far from the limit, the shares alone keep it, and measuring would only cost. */
	profiler->review_ns = now + (total < profiler->budget.limit / 2 ? CALM_REVIEW_NS : 0);
}

/* Not the whole process's: a lower rate saves nothing of a query, which any caller can cause. */
static uint64_t sampling_cpu_ns(const struct profiler *profiler)
{
	clockid_t drain_clock;

	return accounting_helpers_cpu_ns(profiler) + profiler->published.sampler_cpu_ns +
	       (pthread_getcpuclockid(profiler->thread, &drain_clock) == 0 ? clock_ns(drain_clock)
									   : 0);
}

/* Halves the rate while the limit is passed, and doubles it when that would leave a margin. */
static void govern(struct profiler *profiler, uint64_t now)
{
	accounting_publish(profiler, true);

	uint64_t used = sampling_cpu_ns(profiler);
	double percent = 100.0 * (double)(used - profiler->governed_cpu_ns) /
			 (double)(now - profiler->governed_ns) /
			 (double)sysconf(_SC_NPROCESSORS_ONLN);
	unsigned divisor = profiler->divisor;

	/* The first period holds the start, which a lower rate would not have made cheaper. */
	if (profiler->governed_cpu_ns && percent > profiler->cpu_limit)
		divisor = MIN(divisor * 2, LARGEST_DIVISOR);
	else if (percent * 2.5 < profiler->cpu_limit)
		divisor = MAX(divisor / 2, 1);
	if (divisor > 1 && profiler->divisor == 1)
		log_warning("using %.2f%% of the CPUs, more than cpu_limit; sampling less often, "
			    "with more weight for each sample",
			    percent);
	profiler->governed_ns = now;
	profiler->governed_cpu_ns = used;
	profiler->divisor = divisor;
}

void limits_keep(struct profiler *profiler, uint64_t now)
{
	if (now >= profiler->review_ns)
		review_memory(profiler, now);
	if (profiler->cpu_limit > 0 && now - profiler->governed_ns > GOVERN_NS)
		govern(profiler, now);
}
