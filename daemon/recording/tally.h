/* Finished samples, counted by stack, that wait to be named in bulk. */
#pragma once

#include "recording/finish.h"

/* Followed by its words: kernel addresses, then one for each user frame. */
struct tally_key {
	struct process *process;
	char process_name[TASK_NAME_SIZE], thread_name[TASK_NAME_SIZE];
	uint32_t thread_id, owner;
	uint16_t kernel_words;
	uint8_t source, stop, state;
	uint8_t hooked;
	uint8_t padding[2];
};

struct tally_total {
	int64_t value, count;
	uint64_t samples;
};

/* A zeroed struct is an empty tally. */
struct tally {
	struct intern keys;
	struct tally_total *totals;
	size_t capacity;
};

struct tally_entry {
	const struct tally_key *key;
	const uint64_t *words;
	size_t word_count;
	const struct tally_total *total;
};

/* The entry's number, or -ENOMEM. */
int tally_add(struct tally *tally, struct process *process, unsigned source,
	      const struct sample_record *sample, const struct composed_stack *stack);
struct tally_entry tally_entry(const struct tally *tally, size_t number);
size_t tally_memory(const struct tally *tally);
void tally_clear(struct tally *tally);
