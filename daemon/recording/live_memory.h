/*
 * Processes' memory, as walks that are finished in user space read it. Each read is an errand, so
 * a block serves all the samples that were taken before it was read: the further the daemon falls
 * behind, the less each sample costs.
 */
#pragma once

#include "recording/processes.h"

#define LIVE_BLOCK_SIZE 4096
#define LIVE_BLOCKS 256

/* A zeroed struct is empty. */
struct live_memory {
	struct live_block {
		uint32_t process; /* its number */
		uint64_t address;
		uint64_t newest_sample_ns;
		struct buffer bytes;
	} blocks[LIVE_BLOCKS];
};

/* The bytes as they were at some time after `sample_ns`. */
int live_memory_read(struct live_memory *memory, struct processes *processes,
		     struct process *process, uint64_t sample_ns, uint64_t address, void *to,
		     size_t size);
void live_memory_clear(struct live_memory *memory);
