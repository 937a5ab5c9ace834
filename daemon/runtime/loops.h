/* Finds all the native code of an interpreter's loop. */
#pragma once

#include "runtime/runtime.h"

/*
 * Adds the function at `address` to the description's loops, with the parts that the compiler
 * split off. Those are NAME.cold and the like in a symbol table, and are else found by the jumps
 * that lead to them.
 */
int loops_add_function(struct runtime_description *description, struct image *image,
		       const char *name, uint64_t address);
