/*
 * A process whose memory gives the fuzzer's next bytes to every read, whatever the address, so
 * that any chain of pointers can be reached. Each answer is a length and that many bytes.
 */
#pragma once

#include <errno.h>

#include "base/array.h"
#include "base/reader.h"
#include "runtime/memory.h"
#include "walker.h"

#define ANSWER_FAULT 0xff
#define ANSWERS_BUDGET (2 * 1024 * 1024UL)
#define ANSWERS_STEPS 16

static struct reader answers;
static struct walk answers_walk;

static int answers_read(void *context, uint64_t address, void *to, size_t size)
{
	size_t length = reader_u8(&answers);

	memset(to, 0, size);
	if (length == ANSWER_FAULT)
		return -EFAULT;
	reader_copy(&answers, to, MIN(length, size));
	return answers.failed ? -EFAULT : 0;
}

static inline uint64_t answers_word(void)
{
	uint64_t word;

	answers_read(NULL, 0, &word, sizeof(word));
	return word;
}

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
