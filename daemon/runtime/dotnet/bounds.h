/* The table with which the JIT maps a method's machine code back to its IL. */
#pragma once

#include "runtime/memory.h"

/* Where the table starts in the debug record of a JIT-compiled method; 0 when it has none. */
uint64_t bounds_of_jitted(struct memory *memory, uint64_t record);
/* The IL offset for an offset into the machine code, or a negative errno. */
int64_t bounds_find(struct memory *memory, uint64_t table, unsigned version, uint32_t offset);
