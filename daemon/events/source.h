/* A source of samples: a BPF object and whatever makes it run. An event draws on one or two. */
#pragma once

#include "base/clock.h"
#include "binary/binaries.h"
#include "capture/sampler.h"

#define MAX_SOURCES_PER_EVENT 2
#define TEND_PERIOD_NS (500 * MILLISECOND_NS)

/* What a source is asked for. Events that need the same share it. */
struct source_plan {
	const struct source_type *type;
	const char *argument; /* lives as long as the recording */
};

struct source {
	struct source_plan plan;
	struct sampler *sampler;
	unsigned frequency;
	bool has_selection;
	bool follows_releases; /* a live view draws on it */
	struct binaries *binaries;
	struct guard *guard;
	/* During the start only: a process that is held before its exec, and its program. */
	pid_t held_pid;
	const char *command;
	uint64_t probe_budget;   /* uprobe hits a second */
	uint64_t eager_until_ns; /* until then it is tended every few milliseconds */
	uint64_t given_up;       /* processes that it could not, or may no longer, probe */
	uint64_t period;
	unsigned cpus; /* on which it runs, if it has a perf event for each */
	void *state;   /* the type's own; it is freed */
};

struct source_type {
	/* Opens and loads `source->sampler`, from options that lack the object and its settings. */
	int (*load)(struct source *source, struct sampler_options *options,
		    struct problem *problem);
	int (*start)(struct source *source, struct problem *problem);
	/* The rest may be NULL. */
	void (*tend)(struct source *source);
	/* Samples `divisor` times less often than was asked, with that much more weight each. */
	void (*slow_down)(struct source *source, unsigned divisor);
	/* May come twice, and without a start. The sampler's own attachments end after it. */
	void (*stop)(struct source *source);
	/* A sample had SAMPLE_NEEDS_RETURN_PROBE; this is the code point of its caller. */
	void (*probe_return)(struct source *source, pid_t pid, uint64_t caller);
	/* A process has ended that held a block at this address. */
	void (*forget_block)(void *source, uint32_t host_pid, uint64_t address);
	bool gives_waits;
};

/* Gives the number of plans, or -EINVAL. */
int event_plan(const char *event, struct source_plan plans[MAX_SOURCES_PER_EVENT],
	       struct problem *problem);

/* Opens the source's sampler from a skeleton's bytes, with these programs, which end with NULL. */
int source_open(struct source *source, struct sampler_options *options,
		const void *(*object)(size_t *), const char *const *programs,
		struct problem *problem);
/* Attaches these programs, in order, to what their sections name. */
int source_attach(struct source *source, const char *const *programs, struct problem *problem);
