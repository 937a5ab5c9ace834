/* The profiler and the source of workloads' labels, both as the settings describe them. */
#pragma once

#include <pthread.h>

#include "config/settings.h"
#include "recording/recording.h"
#include "workload/workloads.h"

/* Starts as zero. */
struct engine {
	struct profiler *profiler;
	struct workloads *workloads;
	pthread_mutex_t lock;
	const struct settings *labelling; /* whose labels and rules apply now */
};

/* Whether the settings name no process and no cgroup, so that the kernel samples everything. */
bool engine_samples_whole_host(const struct settings *settings);
/* `settings` must last until engine_set_labelling() replaces them. -EINVAL means bad settings. */
int engine_start(struct engine *engine, const struct settings *settings, struct problem *problem);
/* After its sessions. */
void engine_stop(struct engine *engine);
void engine_set_labelling(struct engine *engine, const struct settings *settings);
/* Applies the operator's labels and rules. False leaves the process out. */
bool engine_relabel(struct engine *engine, struct labels *labels);
