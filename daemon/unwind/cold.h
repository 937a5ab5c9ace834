/* Finishes in user space a walk that the kernel could not, with the same step. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "walk_space.h"

/* What the kernel would have looked up. */
struct cold_source {
	/* Gives STOP_NOT_YET, or why there is none. */
	enum walk_stop (*find_mapping)(void *context, uint64_t address,
				       struct code_mapping *mapping);
	/* NULL when the file cannot be had now. */
	const struct unwind_rule *(*find_rule)(void *context, uint64_t point);
	/* The process as it is now, which serves for what does not change: code and its metadata.
	 */
	int (*read_live)(void *context, uint64_t address, void *to, size_t size);
	void *context;
};

/*
 * Goes on from `state`, which the copy of the stack follows. The space holds the sample so far and
 * the runtime's record; the sample's words and stop are brought up to date.
 */
void cold_finish(struct walk_space *space, const struct cold_state *state,
		 const struct cold_source *source);
