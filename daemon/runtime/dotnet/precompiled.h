/* Code that was compiled ahead of time (ReadyToRun). */
#pragma once

#include "runtime/dotnet/clr.h"

struct precompiled_method {
	uint64_t method;   /* its MethodDesc */
	uint64_t header;   /* the image's ReadyToRun header */
	uint32_t function; /* the index of its first unwind entry */
	uint32_t start;    /* as an offset into the image */
};

/* The method that holds an offset into the image at `base`. */
int precompiled_find(struct clr *clr, uint64_t module, uint64_t base, uint32_t offset,
		     struct precompiled_method *found);
/* The address of its table for bounds_find(), or 0. */
uint64_t precompiled_bounds(struct memory *memory, uint64_t base,
			    const struct precompiled_method *method);
