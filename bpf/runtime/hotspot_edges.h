/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* How much of its frame HotSpot's compiled code has, when interrupted near an entry or exit. */
#pragma once

#include "runtime/machine_code.h"

enum hotspot_edge {
	HOTSPOT_FRAME_WHOLE,
	HOTSPOT_FRAME_NONE,
	HOTSPOT_FRAME_LINK,     /* only the return address and the caller's frame pointer */
	HOTSPOT_FRAME_RESERVED, /* its full size, but the caller's registers are not in it */
};

#ifdef ARCH_X86

/* The stack is reserved at most this far before the frame is declared complete. */
#define HOTSPOT_PROLOGUE_BYTES 40

/* Either "push rbp; [mov rbp, rsp;] sub rsp, N" or "sub rsp, N; mov [rsp + N - 8], rbp". */
WALK_FUNCTION int hotspot_prologue_edge(__u64 code_start, __u64 frame_size)
{
	struct walk *walk = walk_state();

	if (!walk)
		return HOTSPOT_FRAME_NONE;
	for (__u32 back = 4; back < HOTSPOT_PROLOGUE_BYTES; back++) {
		if (walk->pc - back < code_start)
			break;
		__u64 code = walk_read_word(walk->pc - back);

		if ((__u32)code == (0xec8348 | (frame_size - 16) << 24))
			return HOTSPOT_FRAME_WHOLE;
		code &= (1ULL << 56) - 1;
		if (code == (0xec8148 | (frame_size - 16) << 24))
			return HOTSPOT_FRAME_WHOLE;
		if (code == (0xec8148 | (frame_size - 8) << 24))
			return back == 7 ? HOTSPOT_FRAME_RESERVED : HOTSPOT_FRAME_WHOLE;
	}
	if (walk->fp == walk->sp || walk_read_word(walk->sp) == walk->fp)
		return HOTSPOT_FRAME_LINK;
	return HOTSPOT_FRAME_NONE;
}

/* "add rsp, N; pop rbp" or "leave", then a poll that differs by version, then "ret" or a jump. */
WALK_FUNCTION int hotspot_epilogue_edge(__u64 pc, __u64 frame_size)
{
	__u64 before = walk_read_word(pc - 8), code = walk_read_word(pc);

	if ((code & 0xff) == X86_POP_RBP)
		return HOTSPOT_FRAME_LINK;
	if ((code & 0xff) == X86_RET || (__u32)code == 0xc3028541) /* test [r10], eax; ret */
		return HOTSPOT_FRAME_NONE;
	/* A conditional jump, or "test [rip + N], eax", and then "ret". */
	if ((code & 0xff00000000f0ffULL) == 0xc300000000800fULL ||
	    (code & 0xff00000000ffffULL) == 0xc3000000000585ULL)
		return HOTSPOT_FRAME_NONE;
	if (before >> 24 == (0x5d00c48348ULL | (frame_size - 16) << 24) ||
	    before == (0x5d00000000c48148ULL | (frame_size - 16) << 24))
		return HOTSPOT_FRAME_NONE;
	/* After "leave", a native method's wrapper compares the thread's pending exception. */
	if (before >> 56 == 0xc9 && (code & 0xfffdff) == 0x7f8149)
		return HOTSPOT_FRAME_NONE;
	return HOTSPOT_FRAME_WHOLE;
}

WALK_INLINE __u64 hotspot_extra_stack(__u64 return_address)
{
	return 0;
}

#else

#define HOTSPOT_PROLOGUE_INSTRUCTIONS 20
#define HOTSPOT_POLL_INSTRUCTIONS 5
#define ARM64_PUSH_LINK 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */
#define ARM64_POP_LINK 0xa8c17bfd  /* ldp x29, x30, [sp], #16 */

/* Either "sub sp, sp, N; stp x29, x30, [sp, N - 16]" or "stp x29, x30, [sp, -16]!; sub sp, ...". */
WALK_FUNCTION int hotspot_prologue_edge(__u64 code_start, __u64 frame_size)
{
	struct walk *walk = walk_state();

	if (!walk)
		return HOTSPOT_FRAME_NONE;
	for (__u32 back = 4; back <= 4 * HOTSPOT_PROLOGUE_INSTRUCTIONS; back += 4) {
		if (walk->pc - back < code_start)
			break;
		__u32 code = walk_read_u32(walk->pc - back);

		if (code == ARM64_PUSH_LINK)
			return HOTSPOT_FRAME_LINK;
		if (code == (0xd10003ff | frame_size << 10) && back == 4)
			return HOTSPOT_FRAME_RESERVED;
		if ((code & 0xff8003ff) == 0xd10003ff ||
		    code == 0xcb2863ff) /* sub sp, sp, N or x8 */
			return HOTSPOT_FRAME_WHOLE;
	}
	return HOTSPOT_FRAME_NONE;
}

/* "ldp x29, x30, [sp, N - 16]; add sp, sp, N" or the same in reverse, then a poll and "ret". */
WALK_FUNCTION int hotspot_epilogue_edge(__u64 pc, __u64 frame_size)
{
	__u32 code = walk_read_u32(pc);

	if (code == ARM64_POP_LINK)
		return HOTSPOT_FRAME_LINK;
	if (code == ARM64_RET)
		return HOTSPOT_FRAME_NONE;
	for (__u32 back = 4; back <= 4 * HOTSPOT_POLL_INSTRUCTIONS; back += 4) {
		code = walk_read_u32(pc - back);
		/* What follows "ret", "br" or "b" is another block. */
		if ((code & 0xffbffc1f) == 0xd61f0000 || (code & 0xfc000000) == 0x14000000)
			break;
		if (code == ARM64_POP_LINK || code == (0x910003ff | frame_size << 10))
			return HOTSPOT_FRAME_NONE;
	}
	return HOTSPOT_FRAME_WHOLE;
}

/* C2 calls the VM's leaf functions with "stp xzr, x9, [sp, #-16]!; blr x8". */
WALK_INLINE __u64 hotspot_extra_stack(__u64 return_address)
{
	return walk_read_word(return_address - 8) == 0xd63f0100a9bf27ffULL ? 16 : 0;
}

#endif
