/* Finds a module's thread-local variables from outside the process. */
#pragma once

#include "runtime/ruby_layout.h"
#include "runtime/runtime.h"

/* -EAGAIN until the dynamic linker has placed them; -ENOENT if they are not at a fixed place. */
int thread_local_locate(const struct runtime_target *target, struct thread_local_block *block,
			uint64_t *size);
