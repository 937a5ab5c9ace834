/* A selection of processes, some events and a rate; and the profile that they give. */
#pragma once

#include "process/facts.h"
#include "profile/profile.h"
#include "recording/profiler.h"

#define RECORDING_MAX_EVENTS 8

struct recording;

/*
 * Adds to a process's labels, which already hold its PID, names and owner. False leaves its samples
 * out. It runs on any thread, every few seconds for each sampled process, and must not block.
 */
typedef bool labeller_function(void *context, const struct process_facts *facts,
			       struct labels *labels);

/* Nothing but the labeller's context has to outlive recording_start(). */
struct recording_options {
	/* With neither PIDs nor cgroups, the whole host. */
	const pid_t *pids; /* these and their descendants */
	size_t pid_count;
	bool after_exec;     /* the PIDs are held before their exec, and count from it */
	const char *command; /* with after_exec, the path of the program that they will run */
	const char *const *cgroups; /* v2 directories, and all below them */
	size_t cgroup_count;

	const char *const *events; /* as given to -e */
	size_t event_count;
	unsigned frequency;
	bool no_kernel_stacks;
	uint64_t probe_budget; /* uprobe hits a second, beyond which probes are removed; 0 for no
				  limit */
	labeller_function *labeller; /* may be NULL */
	void *labeller_context;
};

/* -EINVAL means bad usage: an unknown event, or one that needs a selection. */
int recording_start(struct profiler *profiler, const struct recording_options *options,
		    struct recording **out, struct problem *problem);
/* The samples since the start or the last call, named. The profile has every event, used or not. */
int recording_collect(struct recording *recording, struct profile **out);
/* Ends the sampling; a last recording_collect() gives the rest. */
void recording_stop(struct recording *recording);
void recording_free(struct recording *recording);
DEFINE_CLEANUP(struct recording, recording_free)
/* Never waits. */
void recording_stats(struct recording *recording, struct sample_stats *stats);
