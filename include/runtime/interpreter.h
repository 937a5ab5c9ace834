/* What the walkers of interpreters share with their readers. */
#pragma once

#include "runtime/cookie.h"
#include "walk_state.h"

/* The walker's or the reader's way to read memory. Gives 0, or a negative number and zeroes. */
typedef long (*interpreter_read)(void *context, void *to, __u32 size, __u64 address);

/* Mixes in the size of some text and its last bytes, where names and paths differ most. */
SHARED_INLINE long cookie_mix_text(__u64 *cookie, __u64 address, __u64 size, interpreter_read read,
				   void *context)
{
	__u64 tail[4] = {};
	__u64 kept = size < sizeof(tail) ? size : sizeof(tail) - 1;
	long r;

	/* The mask is for the verifier, and this keeps the compiler from dropping it. */
	__asm__ volatile("" : "+r"(kept));
	r = read(context, tail, kept & (sizeof(tail) - 1), address + size - kept);
	*cookie = cookie_mix(*cookie, size);
	for (int i = 0; i < 4; i++)
		*cookie = cookie_mix(*cookie, tail[i]);
	return r;
}

/* The first bytes of an object, read at once. Offsets wrap, which is how the verifier is told. */
#define OBJECT_HEAD_SIZE 256

union object_head {
	__u64 words[OBJECT_HEAD_SIZE / 8];
	__u32 halves[OBJECT_HEAD_SIZE / 4];
	__u8 bytes[OBJECT_HEAD_SIZE];
};

SHARED_INLINE __u64 head_word(const union object_head *head, __u64 offset)
{
	return head->words[offset % OBJECT_HEAD_SIZE / 8];
}

SHARED_INLINE __u32 head_u32(const union object_head *head, __u64 offset)
{
	return head->halves[offset % OBJECT_HEAD_SIZE / 4];
}

SHARED_INLINE __u8 head_byte(const union object_head *head, __u64 offset)
{
	return head->bytes[offset % OBJECT_HEAD_SIZE];
}

SHARED_INLINE long head_read(union object_head *head, __u64 size, __u64 address,
			     interpreter_read read, void *context)
{
	return read(context, head, size % OBJECT_HEAD_SIZE, address);
}
