/* The names of one frame, as the inspector's readers give them: innermost function first. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "profile/frame_kind.h"

#define FRAME_NAMES_MAX_LINES 32
#define FRAME_NAMES_LONGEST_TEXT 2048

/* Starts as zero. With no lines, the frame is unnamed. */
struct frame_names {
	enum frame_kind kind;
	/* For unnamed native code, the file offset where its unwind entry starts; else 0. */
	uint64_t function_start;
	bool hidden; /* a runtime's bookkeeping, which is left out of the stack */
	unsigned count;
	struct buffer lines; /* for each: the line as a u32, the function, NUL, the file, NUL */
};

/* Longer text is cut. Past the limit the last line is replaced, so the outermost one stays. */
void frame_names_add(struct frame_names *names, const char *function, const char *file,
		     uint32_t line);
/* Forgets everything and keeps the allocation. */
void frame_names_reset(struct frame_names *names);
void frame_names_clear(struct frame_names *names);
