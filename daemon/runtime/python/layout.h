/* Where things are in each version of CPython. */
#pragma once

#include "base/problem.h"
#include "runtime/python/reader.h"

struct python_build {
	uint32_t minor;
	bool free_threaded;
	uint64_t runtime, code_type; /* _PyRuntime and PyCode_Type, in the process */
};

/* Fills the reader's layout, and checks it against the process. -EAGAIN while that starts. */
int python_learn_layout(struct python_reader *reader, struct python_build *build,
			struct problem *problem);
