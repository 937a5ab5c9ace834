/* A source of samples: a BPF object and whatever makes it run. An event draws on one or two. */
#pragma once

#include "binary/binaries.h"
#include "capture/sampler.h"

#define MAX_SOURCES_PER_EVENT 2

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
	uint64_t period;
	unsigned cpus; /* on which it runs, if it has a perf event for each */
	void *state;   /* the type's own; it is freed */
};

struct source_type {
	/* Opens and loads `source->sampler`, from options that lack the object and its settings. */
	int (*load)(struct source *source, struct sampler_options *options,
		    struct problem *problem);
	int (*start)(struct source *source, struct problem *problem);
	/* The rest may be NULL. This is called about twice a second. */
	void (*tend)(struct source *source);
	/* Samples `divisor` times less often than was asked, with that much more weight each. */
	void (*slow_down)(struct source *source, unsigned divisor);
	/* May come twice, and without a start. The sampler's own attachments end after it. */
	void (*stop)(struct source *source);
};

/* Gives the number of plans, or -EINVAL. */
int event_plan(const char *event, struct source_plan plans[MAX_SOURCES_PER_EVENT],
	       struct problem *problem);
