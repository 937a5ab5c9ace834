/* One loaded BPF object: an event source's programs, with their scratch space and their ring. */
#pragma once

#include <bpf/libbpf.h>
#include <pthread.h>

#include "capture/kernel_tables.h"
#include "capture/kernel_types.h"
#include "record.h"

struct sampler;

struct sampler_options {
	const void *object;
	size_t object_size;
	const char *btf_path;
	struct kernel_tables *tables;
	int selection_fd;
	bool follow_processes; /* one sampler of a recording keeps its selection up to date */
	struct sampler_settings settings;
	pthread_mutex_t *held_lock; /* let go of while the verifier works; may be NULL */
	/* Called for each record; it must copy what it keeps. */
	void (*receive)(void *context, const void *record, size_t size);
	void *context;
};

/* Between opening and loading, a source sizes its own maps and chooses its programs. */
int sampler_open(const struct sampler_options *options, struct sampler **out,
		 struct problem *problem);
/* Has the program loaded; NULL when the object has none of that name. */
struct bpf_program *sampler_use(struct sampler *sampler, const char *program);
struct bpf_map *sampler_map(struct sampler *sampler, const char *name);
int sampler_load(struct sampler *sampler, struct problem *problem);
/* Attaches a program to what its section names, until sampler_detach(). */
int sampler_attach(struct sampler *sampler, const char *program, struct problem *problem);
/* The same for a raw tracepoint that is chosen now. -ENOENT when the kernel has none so named. */
int sampler_attach_to(struct sampler *sampler, const char *program, const char *tracepoint,
		      struct problem *problem);
/* Runs an attached iterator once, and adds what it writes to `out`. */
int sampler_iterate(struct sampler *sampler, struct buffer *out);
void sampler_detach(struct sampler *sampler);
void sampler_free(struct sampler *sampler);
DEFINE_CLEANUP(struct sampler, sampler_free)

/* Readable when the sampler asks to be drained. */
int sampler_ring_fd(struct sampler *sampler);
/* Gives the number of records. */
size_t sampler_drain(struct sampler *sampler);
/* Adds those of every CPU. */
void sampler_add_counters(const struct sampler *sampler, struct sampler_counters *counters);
size_t sampler_memory(const struct sampler *sampler);
/* The part of the process's resident memory that is its maps, seen through mmap. */
size_t sampler_resident(const struct sampler *sampler);
