/* Puts an interpreter's frames in their places among the native ones. */
#pragma once

#include "record.h"
#include "runtime/runtime.h"

/* Beyond the kernel's kinds of word: a location in the lexicon. */
#define WORD_LOCATION 8

struct composition {
	const __u64 *words; /* the interpreter's frames, then the walk's */
	size_t count;
	enum walk_stop stop, interpreter_stop;
	const struct runtime_description *runtime; /* may be NULL */
	uint32_t runtime_file;
	bool runtime_was_known; /* to the sampler, which otherwise walked no interpreter */
	/* The word for a managed frame, or 0 to leave it out. */
	uint64_t (*name)(void *context, const __u64 *frame);
	void *context;
};

struct composed_stack {
	uint64_t words[MAX_STACK_WORDS]; /* one for each frame, leaf first */
	size_t count;                    /* at most MAX_FRAMES */
	enum walk_stop stop;
};

void compose_stack(const struct composition *input, struct composed_stack *stack);
