/* Runs one runtime's walker on answers. The target supplies walk_push_managed(). */
#pragma once

#include "answers.h"
#include "walker.h"

#define ANSWERS_STEPS 16

static struct walk answers_walk;

WALK_INLINE struct walk *walk_state(void)
{
	return &answers_walk;
}

WALK_INLINE long walk_read(void *to, __u32 size, __u64 address)
{
	return answers_read(NULL, address, to, size);
}

WALK_INLINE int walk_code_origin(void)
{
	return ORIGIN_GENERATED;
}

WALK_FUNCTION int walk_push_native(void)
{
	return STOP_NOT_YET;
}

WALK_FUNCTION int interpreter_push(__u64 tag, __u64 first, __u64 second, __u32 flags)
{
	return STOP_NOT_YET;
}

/* Walks from registers that are answers too. */
static inline void answers_walk_with(const struct runtime_record *record, int (*step)(void))
{
	answers_walk = (struct walk){ .runtime = *record, .interrupted = true };
	answers_walk.pc = answers_word();
	answers_walk.sp = answers_word();
	answers_walk.fp = answers_word();
	for (size_t i = 0; i < ARCH_REGISTER_COUNT; i++)
		answers_walk.registers[i] = answers_walk.sp;
	for (int i = 0; i < ANSWERS_STEPS && step() == STOP_NOT_YET;)
		i++;
}
