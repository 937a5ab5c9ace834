/* What the profiler does between samples: tending sources, letting go of things, and its limits. */
#include <malloc.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "recording/internal.h"

#define EAGER_TEND_MS 5
/* A sweep follows a collection, whose naming it shares, or else comes by itself. */
#define EARLIEST_SWEEP_NS (3 * SECOND_NS)
#define LATEST_SWEEP_NS (12 * SECOND_NS)
#define CROWDED_SWEEP_NS (100 * MILLISECOND_NS)
#define GOVERN_NS (2 * SECOND_NS)
#define CALM_REVIEW_NS (4 * SECOND_NS)
#define LARGEST_DIVISOR 64
#define INSPECTOR_RENEWAL_PAUSE_NS MINUTE_NS

static void settle_all(struct profiler *profiler)
{
	intake_drain(profiler);
	intake_work(profiler);
	for (size_t i = 0; i < profiler->recording_count; i++)
		intake_settle(profiler->recordings[i]);
}

static void sweep(struct profiler *profiler)
{
	processes_note_ended(&profiler->processes);
	settle_all(profiler);

	/* Whatever was sampled since the last sweep has been marked after it. */
	uint64_t unused_since =
		binaries_crowded(profiler->binaries) ? monotonic_ns() : profiler->swept_ns;

	if (binaries_withdraw(profiler->binaries, unused_since))
		settle_all(profiler);
	if (binaries_close_withdrawn(profiler->binaries) ||
	    lexicon_memory(profiler->lexicon) > profiler->budget.lexicon ||
	    lexicon_profile(profiler->lexicon)->failed)
		lexicon_reset(profiler->lexicon);
	processes_sweep(&profiler->processes);
	malloc_trim(0);
	profiler->swept_ns = monotonic_ns();
}

static bool is_crowded(const struct profiler *profiler)
{
	for (size_t i = 0; i < profiler->recording_count; i++)
		if (tally_memory(&profiler->recordings[i]->tally) > profiler->budget.tally)
			return true;
	return binaries_crowded(profiler->binaries) || processes_crowded(&profiler->processes) ||
	       lexicon_memory(profiler->lexicon) > 2 * profiler->budget.lexicon;
}

struct inspector_limits upkeep_inspector_limits(const struct profiler *profiler)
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
		sweep(profiler);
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
	enum budget_verdict verdict = budget_review(
		&profiler->budget, use.core + use.helpers + use.kernel, use.kernel, now);
	struct inspector_limits limits = upkeep_inspector_limits(profiler);

	client_set_limits(profiler->client, &limits);
	profiler->over_limit = verdict == BUDGET_PASSED;
	if (verdict == BUDGET_SQUEEZED)
		sweep(profiler);
	else if (verdict == BUDGET_PASSED)
		last_resort(profiler, &use, now);
	/* Far from the limit, the shares alone keep it, and measuring would only cost. */
	profiler->review_ns =
		now + (use.core + use.helpers + use.kernel < profiler->budget.limit / 2
			       ? CALM_REVIEW_NS
			       : 0);
}

/* Not the whole process's: a lower rate saves nothing of a query, which any caller can cause. */
static uint64_t sampling_cpu_ns(const struct profiler *profiler)
{
	clockid_t drain_clock;

	return client_cpu_ns(profiler->client) + profiler->published.sampler_cpu_ns +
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

static void tend(struct profiler *profiler, uint64_t now, bool due)
{
	for (size_t i = 0; i < profiler->recording_count; i++) {
		struct recording *recording = profiler->recordings[i];

		for (size_t j = 0; j < recording->source_count && !recording->stopped; j++) {
			struct source *source = &recording->sources[j].source;

			if (source->plan.type->tend && (due || now < source->eager_until_ns))
				source->plan.type->tend(source);
			if (source->plan.type->slow_down && recording->divisor != profiler->divisor)
				source->plan.type->slow_down(source, profiler->divisor);
		}
		recording->divisor = profiler->divisor;
	}
}

void upkeep_run(struct profiler *profiler, bool just_collected)
{
	uint64_t now = monotonic_ns(), since_sweep = now - profiler->swept_ns;

	if (since_sweep > (just_collected ? EARLIEST_SWEEP_NS : LATEST_SWEEP_NS) ||
	    (since_sweep > CROWDED_SWEEP_NS && is_crowded(profiler)))
		sweep(profiler);

	bool due = now - profiler->tended_ns >= TEND_PERIOD_NS;

	tend(profiler, now, due);
	if (!due)
		return;
	profiler->tended_ns = now;
	if (now >= profiler->review_ns)
		review_memory(profiler, now);
	if (profiler->cpu_limit > 0 && now - profiler->governed_ns > GOVERN_NS)
		govern(profiler, now);
	accounting_publish(profiler, false);
}

int upkeep_timeout_ms(const struct profiler *profiler)
{
	uint64_t now = monotonic_ns(), due = profiler->tended_ns + TEND_PERIOD_NS;
	int timeout = (int)((due - MIN(due, now)) / MILLISECOND_NS) + 1;

	for (size_t i = 0; i < profiler->recording_count; i++) {
		const struct recording *recording = profiler->recordings[i];

		if (recording->arrived.size)
			return 1;
		for (size_t j = 0; j < recording->source_count; j++)
			if (now < recording->sources[j].source.eager_until_ns)
				timeout = MIN(timeout, EAGER_TEND_MS);
	}
	return timeout;
}
