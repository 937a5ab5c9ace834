/*
 * A process whose memory gives the fuzzer's next bytes to every read, whatever the address, so
 * that any chain of pointers can be reached. Each answer is a length and that many bytes.
 */
#pragma once

#include <errno.h>

#include "base/array.h"
#include "base/reader.h"
#include "runtime/memory.h"

#define ANSWER_FAULT 0xff
#define ANSWERS_BUDGET (2 * 1024 * 1024UL)

static struct reader answers;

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
