/* A function's name, and the file and line of a position in its source. */
#pragma once

#include "base/hashmap.h"
#include "inspector/frame_names.h"
#include "runtime/v8/heap.h"

#define V8_NO_POSITION (-1)

/* Where the lines of one process's scripts end. A zeroed struct is empty. */
struct v8_scripts {
	struct hashmap by_identity;
	size_t bytes;
};

/* The cookie that the walker would give it now; -1 when it is no function. */
int64_t v8_function_cookie(const struct v8_heap *heap, uint64_t function);
uint64_t v8_function_bytecode(const struct v8_heap *heap, uint64_t function);
/* Without a position, the line is the one on which the function begins. */
bool v8_function_name(const struct v8_heap *heap, struct v8_scripts *scripts, uint64_t function,
		      int64_t position, struct frame_names *names);
void v8_scripts_clear(struct v8_scripts *scripts);
