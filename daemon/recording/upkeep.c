/* What the profiler does between samples: tending sources, and letting go of things. */
#include <malloc.h>

#include "base/array.h"
#include "base/clock.h"
#include "recording/internal.h"

#define EAGER_TEND_MS 5
/* A sweep follows a collection, whose naming it shares, or else comes by itself. */
#define EARLIEST_SWEEP_NS (3 * SECOND_NS)
#define LATEST_SWEEP_NS (12 * SECOND_NS)
#define CROWDED_SWEEP_NS (100 * MILLISECOND_NS)

static void settle_all(struct profiler *profiler)
{
	intake_drain(profiler);
	intake_work(profiler);
	for (size_t i = 0; i < profiler->recording_count; i++)
		intake_settle(profiler->recordings[i]);
}

/* Under churn the cache would otherwise fill its whole share with names that nobody needs. */
static bool names_are_stale(struct profiler *profiler)
{
	AUTO_CLEAR(wordmap_clear) struct wordmap living = {};
	const struct process *process;

	if (!lexicon_has_grown(profiler->lexicon))
		return false;
	HASHMAP_FOR_EACH(process, &profiler->processes.by_key) {
		uint64_t *slot = process->runtime ? wordmap_slot(&living, process->number) : NULL;

		if (slot)
			*slot = true;
	}
	return lexicon_is_mostly_stale(profiler->lexicon, &living);
}

void upkeep_sweep(struct profiler *profiler)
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
	    lexicon_profile(profiler->lexicon)->failed || names_are_stale(profiler))
		lexicon_reset(profiler->lexicon);
	processes_sweep(&profiler->processes);
	live_memory_clear(&profiler->finisher.live);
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
		upkeep_sweep(profiler);

	bool due = now - profiler->tended_ns >= TEND_PERIOD_NS;

	tend(profiler, now, due);
	if (!due)
		return;
	profiler->tended_ns = now;
	limits_keep(profiler, now);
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
