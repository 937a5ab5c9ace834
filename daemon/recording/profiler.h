/*
 * The machinery that all recordings share: the kernel's tables, the inspector, the caches of names
 * and the thread that drains samples. Every call here and in recording.h is safe from any thread.
 * All but profiler_stats() can wait for the inspector, so none belongs on an event loop.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/cleanup.h"
#include "base/problem.h"

struct profiler;

/* The strings are copied. */
struct profiler_options {
	const char *btf_path;          /* NULL for the kernel's own */
	const char *debug_directories; /* the host's, joined by ':'; NULL for /usr/lib/debug */
	const char *debuginfod_urls;   /* joined by spaces; NULL or "" to ask nobody */
	const char *debuginfod_cache;  /* a directory; NULL for elfutils' default */
	uint64_t memory_limit;         /* bytes in all, kernel maps included; 0 for the default */
	double cpu_limit;              /* percent of all CPUs' time; 0 for none */
	bool no_source_lines;          /* leave DWARF unread */
};

#define STATS_MAX_REASONS 24
#define STATS_MAX_COUNTERS 32
#define STATS_MAX_RUNTIMES 32

struct named_count {
	const char *name; /* static, in snake_case; NULL after the last */
	uint64_t count;
};

/* Since a recording began. Once it is stopped and collected, taken = stored + all that is lost. */
struct sample_stats {
	uint64_t taken, stored, cold;
	struct named_count lost[STATS_MAX_REASONS], incomplete[STATS_MAX_REASONS];
	uint64_t frames, unnamed_frames;
	unsigned cpus;      /* on which the timer runs now */
	unsigned frequency; /* now, which cpu_limit may have lowered */
};

struct runtime_status {
	pid_t pid;
	char runtime[64];  /* its version, or at least its name */
	char problem[256]; /* why it has native frames only; empty when it is understood */
};

struct profiler_stats {
	uint64_t resident_bytes; /* this process and its helpers */
	uint64_t kernel_bytes;   /* BPF maps */
	uint64_t user_cpu_ns;    /* this process and its helpers */
	uint64_t sampler_cpu_ns; /* BPF programs, by their own clock */
	uint64_t last_drain_ns;  /* monotonic; an old one means that the thread is stuck */
	struct named_count counters[STATS_MAX_COUNTERS];    /* caches, evictions, the inspector */
	struct runtime_status runtimes[STATS_MAX_RUNTIMES]; /* those with a problem first */
	size_t runtime_count;
};

int profiler_new(const struct profiler_options *options, struct profiler **out,
		 struct problem *problem);
/* After all of its recordings. */
void profiler_free(struct profiler *profiler);
DEFINE_CLEANUP(struct profiler, profiler_free)
void profiler_stats(struct profiler *profiler, struct profiler_stats *stats);
/* From now on nothing waits long for the inspector, so that a shutdown is prompt. Never waits. */
void profiler_hurry(struct profiler *profiler);
/* Before the last collection of a single profile: gives debuginfod a limited time to finish. */
void profiler_await_downloads(struct profiler *profiler);

struct file_survey {
	const char *path;
	int error; /* why it could not be read, or 0; -ENOEXEC when it is not ELF */
	bool has_unwind_data, has_symbols, has_build_id;
};

/* Looks at a process as its samples would: each executable file, and its runtime, if it has one. */
int profiler_survey(struct profiler *profiler, pid_t pid,
		    void (*visit)(void *context, const struct file_survey *file), void *context,
		    struct runtime_status *runtime);
