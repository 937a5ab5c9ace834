/*
 * The direct jumps and calls in one function. x86 code is not decoded: any byte that looks like
 * one counts, so a caller must have its own reason to believe a target.
 */
#pragma once

#include "runtime/runtime.h"

struct branches {
	uint8_t *code;
	struct runtime_range function;
	size_t position;
};

struct branch {
	uint64_t target;
	bool is_call;
};

/* `function` is in addresses. Clear `branches` even after a failure. */
int branches_open(struct branches *branches, struct image *image, struct runtime_range function);
bool branches_next(struct branches *branches, struct branch *branch);
void branches_clear(struct branches *branches);

static inline bool range_holds(struct runtime_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}
