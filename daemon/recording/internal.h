/* What the files of this folder share. Everything is under the profiler's lock unless it says so.
 */
#pragma once

#include <pthread.h>

#include "events/source.h"
#include "recording/budget.h"
#include "recording/holdings.h"
#include "recording/open_waits.h"

#define MAX_RECORDINGS 64
#define MAX_SOURCES (RECORDING_MAX_EVENTS * MAX_SOURCES_PER_EVENT)

enum loss {
	LOSS_RING_FULL,
	LOSS_SAMPLER_BUSY,
	LOSS_QUEUE_FULL,
	LOSS_NO_MEMORY,
	LOSS_EXCLUDED,
	LOSS_COUNT,
};

struct fed_source {
	struct source source;
	struct recording *recording;
	/* A bit for each event that it feeds: with its samples, with their waits, with what they
	 * hold. */
	uint32_t events, wait_events, live_events;
	struct holdings holdings;
};

struct recording {
	struct profiler *profiler;
	char *events[RECORDING_MAX_EVENTS];
	uint64_t periods[RECORDING_MAX_EVENTS];
	size_t event_count;
	struct fed_source sources[MAX_SOURCES];
	size_t source_count;
	int selection_fd;
	size_t selection_bytes;
	unsigned frequency, divisor;
	bool stopped, has_waits;
	labeller_function *labeller;
	void *labeller_context;

	struct buffer arrived; /* records that wait their turn; see intake.c */
	struct buffer waiting; /* cold samples that wait for a file */
	struct tally tally;
	struct sites sites;
	struct open_waits waits;
	struct profile *profile;
	uint64_t profile_start_ns, stopped_ns; /* monotonic */

	uint64_t stored, cold, frames, unnamed_frames;
	uint64_t lost[LOSS_COUNT], incomplete[STOP_COUNT];
	uint64_t stored_before, lost_before; /* when the profile began */
	struct sample_stats published;       /* under the stats lock */
};

struct profiler {
	pthread_mutex_t lock, stats_lock;
	pthread_mutex_t start_lock; /* taken before `lock`, which a start lets go of midway */
	pthread_t thread;
	bool thread_started;
	int epoll_fd, quit_fd;

	char *btf_path;
	bool no_source_lines;
	struct budget budget;
	double cpu_limit;
	unsigned divisor;
	uint64_t governed_ns, governed_cpu_ns;

	struct guard *guard;
	struct client *client;
	struct kernel_tables *tables;
	struct binaries *binaries;
	struct lexicon *lexicon;
	struct processes processes;
	struct finisher finisher;

	struct recording *recordings[MAX_RECORDINGS];
	size_t recording_count;
	uint64_t tended_ns, swept_ns, measured_ns, renewed_ns;
	uint64_t review_ns; /* when memory is next measured */
	bool over_limit, warned_of_limit;
	uint64_t ended_sampler_ns;       /* BPF time of recordings that are gone */
	struct profiler_stats published; /* under the stats lock */
};

/* intake.c */
void intake_receive(void *fed_source, const void *record, size_t size);
/* Empties every ring into its queue. It never asks the inspector, so it can run while that works.
 */
void intake_drain(void *context);
/* Finishes everything that has arrived. */
void intake_work(struct profiler *profiler);
/* Moves all of a recording's samples into its profile. */
void intake_settle(struct recording *recording);

/* The same, and then what is held or still waited for at this time. */
void intake_conclude(struct recording *recording, uint64_t end_ns);

/* upkeep.c */
/* How long the thread may sleep. */
int upkeep_timeout_ms(const struct profiler *profiler);
void upkeep_run(struct profiler *profiler, bool just_collected);
/* Names all samples, and lets go of the files, names and processes that are not needed. */
void upkeep_sweep(struct profiler *profiler);

/* limits.c */
struct inspector_limits limits_of_inspector(const struct profiler *profiler);
void limits_keep(struct profiler *profiler, uint64_t now);

/* accounting.c */
struct memory_use {
	uint64_t core, helpers, kernel;
};

struct memory_use accounting_memory(const struct profiler *profiler);
uint64_t accounting_helpers_cpu_ns(const struct profiler *profiler);
uint64_t accounting_lost(struct recording *recording);
void accounting_publish(struct profiler *profiler, bool with_usage);
uint64_t accounting_sampler_ns(const struct recording *recording);
