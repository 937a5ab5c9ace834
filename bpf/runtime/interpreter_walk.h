/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the walkers of interpreters share. */
#pragma once

#include "runtime/interpreter.h"
#include "walker.h"

#define INTERPRETER_BATCH 32
/* Some steps push nothing: they pass a marker, or look at a thread. */
#define INTERPRETER_BATCHES (4 * MAX_FRAMES / INTERPRETER_BATCH)

/*
 * Defines name(), which repeats step() until that gives a stop. The loops are nested because the
 * verifier follows every turn of a loop, but each global function once.
 */
#define DEFINE_INTERPRETER_LOOP(name, step)                            \
	WALK_FUNCTION int name##_batch(void)                           \
	{                                                              \
		int stop = STOP_NOT_YET;                               \
		for (int i = 0; i < INTERPRETER_BATCH && !stop; i++)   \
			stop = step();                                 \
		return stop;                                           \
	}                                                              \
	WALK_INLINE int name(void)                                     \
	{                                                              \
		int stop = STOP_NOT_YET;                               \
		for (int i = 0; i < INTERPRETER_BATCHES && !stop; i++) \
			stop = name##_batch();                         \
		return stop ? stop : STOP_TOO_DEEP;                    \
	}

/* An interpreter_read. */
WALK_INLINE long interpreter_read_target(void *context, void *to, __u32 size, __u64 address)
{
	return walk_read(to, size, address);
}

WALK_INLINE long walk_read_head(union object_head *head, __u64 size, __u64 address)
{
	return head_read(head, size, address, interpreter_read_target, 0);
}
