/* Copies the figures to where other threads can read them without waiting. */
#include "base/array.h"
#include "base/clock.h"
#include "base/thread.h"
#include "process/family.h"
#include "recording/internal.h"
#include "recording/runtimes.h"

#define USAGE_AGE_NS (5 * SECOND_NS)

static const char *const loss_names[LOSS_COUNT] = { "ring_full", "sampler_busy", "queue_full",
						    "no_memory", "excluded" };

_Static_assert(STOP_COUNT < STATS_MAX_REASONS, "every reason has its place");

static struct sampler_counters kernel_counters(const struct recording *recording)
{
	struct sampler_counters sum = {};

	for (size_t i = 0; i < recording->source_count; i++)
		sampler_add_counters(recording->sources[i].source.sampler, &sum);
	return sum;
}

uint64_t accounting_sampler_ns(const struct recording *recording)
{
	return kernel_counters(recording).run_ns;
}

uint64_t accounting_lost(struct recording *recording)
{
	struct sampler_counters kernel = kernel_counters(recording);
	uint64_t sum = 0;

	recording->lost[LOSS_RING_FULL] = kernel.lost_ring_full;
	recording->lost[LOSS_SAMPLER_BUSY] = kernel.lost_busy;
	for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
		sum += recording->lost[loss];
	return sum;
}

static void publish_recording(struct recording *recording)
{
	struct sample_stats *stats = &recording->published;
	size_t reasons = 0;

	accounting_lost(recording);
	*stats = (struct sample_stats){
		.taken = kernel_counters(recording).taken,
		.stored = recording->stored,
		.cold = recording->cold,
		.frames = recording->frames,
		.unnamed_frames = recording->unnamed_frames,
		.frequency = MAX(recording->frequency / recording->divisor, 1),
	};
	for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
		stats->lost[loss] = (struct named_count){ loss_names[loss], recording->lost[loss] };
	for (enum walk_stop stop = 0; stop < STOP_COUNT; stop++)
		if (stop_reason(stop))
			stats->incomplete[reasons++] =
				(struct named_count){ stop_reason(stop),
						      recording->incomplete[stop] };
	for (size_t i = 0; i < recording->source_count; i++)
		stats->cpus = MAX(stats->cpus, recording->sources[i].source.cpus);
}

static void list_runtimes(const struct profiler *profiler, struct profiler_stats *stats)
{
	const struct process *process;
	struct runtime_status status;

	stats->runtime_count = 0;
	for (int understood = 0; understood < 2; understood++)
		HASHMAP_FOR_EACH(process, &profiler->processes.by_key)
			if (stats->runtime_count < STATS_MAX_RUNTIMES &&
			    runtimes_status(process, &status) &&
			    (status.problem[0] == 0) == understood)
				stats->runtimes[stats->runtime_count++] = status;
}

uint64_t accounting_helpers_cpu_ns(const struct profiler *profiler)
{
	return client_cpu_ns(profiler->client) + guard_cpu_ns(profiler->guard);
}

struct memory_use accounting_memory(const struct profiler *profiler)
{
	struct memory_use use = { process_resident_bytes(getpid()),
				  client_resident_bytes(profiler->client) +
					  guard_private_bytes(profiler->guard),
				  kernel_tables_memory(profiler->tables) };
	/* Maps that the core sees through mmap are the kernel's memory, and are counted there. */
	uint64_t mapped = kernel_tables_resident(profiler->tables);

	for (size_t i = 0; i < profiler->recording_count; i++) {
		const struct recording *recording = profiler->recordings[i];

		use.kernel += recording->selection_bytes;
		for (size_t j = 0; j < recording->source_count; j++) {
			use.kernel += sampler_memory(recording->sources[j].source.sampler);
			mapped += sampler_resident(recording->sources[j].source.sampler);
		}
	}
	use.core -= MIN(use.core, mapped);
	return use;
}

static void measure_usage(const struct profiler *profiler, struct profiler_stats *stats)
{
	const struct binaries_counters *files = binaries_counters(profiler->binaries);
	const struct arena_counters *rows = arena_counters(kernel_tables_arena(profiler->tables));
	const struct lexicon_counters *names = lexicon_counters(profiler->lexicon);
	struct memory_use memory = accounting_memory(profiler);
	uint64_t unfollowed = 0, unprobed = 0;

	stats->resident_bytes = memory.core + memory.helpers;
	stats->kernel_bytes = memory.kernel;
	stats->user_cpu_ns =
		clock_ns(CLOCK_PROCESS_CPUTIME_ID) + accounting_helpers_cpu_ns(profiler);
	stats->sampler_cpu_ns = profiler->ended_sampler_ns;
	for (size_t i = 0; i < profiler->recording_count; i++) {
		const struct recording *recording = profiler->recordings[i];
		struct sampler_counters kernel = kernel_counters(recording);

		stats->sampler_cpu_ns += kernel.run_ns;
		unfollowed += kernel.table_full;
		for (size_t j = 0; j < recording->source_count; j++) {
			unfollowed += recording->sources[j].holdings.refused;
			unprobed += recording->sources[j].source.given_up;
		}
	}

	const struct named_count counters[] = {
		{ "processes", profiler->processes.by_key.count },
		{ "files_known", files->known },
		{ "files_open", files->open },
		{ "files_evicted", files->evicted },
		{ "files_unreadable", files->unreadable },
		{ "files_not_opened", files->not_opened },
		{ "files_over_dwarf_budget", names->dwarf_over_budget },
		{ "pages_loaded", rows->pages_loaded },
		{ "pages_evicted", rows->pages_evicted },
		{ "rule_resets", rows->resets },
		{ "name_cache_bytes", lexicon_memory(profiler->lexicon) },
		{ "name_cache_resets", names->resets },
		{ "inspector_restarts", client_generation(profiler->client) - 1 },
		{ "memory_squeezes", profiler->budget.squeezes },
		{ "blocked_calls", guard_timeouts(profiler->guard) },
		{ "not_followed", unfollowed },
		{ "processes_not_probed", unprobed },
	};

	memcpy(stats->counters, counters, sizeof(counters));
	list_runtimes(profiler, stats);
}

void accounting_publish(struct profiler *profiler, bool with_usage)
{
	uint64_t now = monotonic_ns();
	LOCK_SCOPE(&profiler->stats_lock);

	for (size_t i = 0; i < profiler->recording_count; i++)
		publish_recording(profiler->recordings[i]);
	profiler->published.last_drain_ns = now;
	if (with_usage || now - profiler->measured_ns > USAGE_AGE_NS) {
		profiler->measured_ns = now;
		measure_usage(profiler, &profiler->published);
	}
}

void profiler_stats(struct profiler *profiler, struct profiler_stats *stats)
{
	LOCK_SCOPE(&profiler->stats_lock);

	*stats = profiler->published;
}

void recording_stats(struct recording *recording, struct sample_stats *stats)
{
	LOCK_SCOPE(&recording->profiler->stats_lock);

	*stats = recording->published;
}
