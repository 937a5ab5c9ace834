/* Names the frames that bpf/runtime/v8.h gives. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/v8/function.h"

struct v8_process {
	struct v8_heap heap;
	struct v8_scripts scripts;
	/* The builtins in V8's file, of which the process may run a copy; size 0 when unknown. */
	struct image *image;
	uint64_t builtins_offset, builtins_size;
	uint8_t builtins_head[32];
};

void v8_name_frame(struct v8_process *process, const struct managed_frame *frame,
		   struct frame_names *names);
