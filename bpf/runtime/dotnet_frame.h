/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Leaves the frame of a .NET function, once its unwind entry is known. */
#pragma once

#include "runtime/dotnet_layout.h"
#include "runtime/machine_code.h"

#define DOTNET_MAX_CODES 32

/* The runtime's RangeSection: one heap of code or of stubs, or one precompiled image. */
struct dotnet_range {
	__u64 start, end, flags;
	__u64 module;
	__u64 map_base, map;
};

struct dotnet_scratch {
	struct dotnet_range range; /* the last one, since a caller is often near */
	__u64 method;              /* where the current JIT-compiled method starts */
	__u64 function;            /* the address of the current unwind entry */
	__u64 pc, sp, fp;          /* the caller's, while they are worked out */
	/* In memory, so that the verifier does not follow each value through a loop. */
	volatile __u32 cursor;
	__u16 codes[DOTNET_MAX_CODES + 2];
};

_Static_assert(sizeof(struct dotnet_scratch) <= 8 * RUNTIME_SCRATCH_WORDS, "fits the walk");

WALK_INLINE struct dotnet_scratch *dotnet_scratch(struct walk *walk)
{
	return (struct dotnet_scratch *)walk->scratch;
}

/*
 * An image's unwind tables are mapped from its file, and their pages are absent until something
 * reads them. The kernel cannot fetch them for us. User space can, and then they stay.
 */
#ifdef __bpf__
#define DOTNET_STOP_ABSENT STOP_COLD
#else
#define DOTNET_STOP_ABSENT STOP_UNREADABLE
#endif

#ifdef ARCH_X86

/* Small methods keep no frame pointer, so the unwind codes, which are Windows's, are followed. */
enum dotnet_unwind_operation {
	DOTNET_PUSH,
	DOTNET_RESERVE_LARGE,
	DOTNET_RESERVE_SMALL,
	DOTNET_SET_FP,
	DOTNET_SAVE,
	DOTNET_SAVE_FAR,
	DOTNET_SET_FP_LARGE = 11,
};

#define DOTNET_RBP 5
#define DOTNET_MAX_POPS 8

/* Undoes the code at the cursor if the prologue has passed it; gives the slots that it fills. */
WALK_FUNCTION int dotnet_undo_code(__u64 offset)
{
	struct walk *walk = walk_state();

	if (!walk)
		return 0;
	struct dotnet_scratch *scratch = dotnet_scratch(walk);
	const __u16 *code = &scratch->codes[scratch->cursor % DOTNET_MAX_CODES];
	__u64 argument = code[0] >> 12, wide = code[1] | (__u64)code[2] << 16, size = 0;
	__u32 operation = code[0] >> 8 & 15;
	int done = (code[0] & 0xff) <= offset, slots = 1;

	switch (operation) {
	case DOTNET_PUSH:
		if (done && argument == DOTNET_RBP)
			scratch->fp = walk_read_word(scratch->sp);
		size = 8;
		break;
	case DOTNET_RESERVE_LARGE:
		size = argument ? wide : 8ULL * code[1];
		slots = argument ? 3 : 2;
		break;
	case DOTNET_RESERVE_SMALL:
		size = 8 * (argument + 1);
		break;
	case DOTNET_SET_FP:
	case DOTNET_SET_FP_LARGE:
		/* The method moves its stack pointer. It is met first, and ends the list early. */
		if (done) {
			scratch->sp = walk->fp + 8;
			scratch->fp = walk_read_word(walk->fp);
			return DOTNET_MAX_CODES;
		}
		return operation == DOTNET_SET_FP ? 1 : 3;
	case DOTNET_SAVE:
	case DOTNET_SAVE_FAR:
		if (done && argument == DOTNET_RBP)
			scratch->fp = walk_read_word(
				scratch->sp + (operation == DOTNET_SAVE ? 8ULL * code[1] : wide));
		return operation == DOTNET_SAVE ? 2 : 3;
	default:
		return 0;
	}
	if (done)
		scratch->sp += size;
	return slots;
}

/* Finishes an epilogue that has released its stack: pops, then "ret" or a tail call. */
WALK_FUNCTION int dotnet_run_epilogue(void)
{
	struct walk *walk = walk_state();

	if (!walk)
		return 0;
	struct dotnet_scratch *scratch = dotnet_scratch(walk);

	scratch->pc = walk->pc;
	for (int i = 0; i < DOTNET_MAX_POPS; i++) {
		__u16 code = walk_read_u16(scratch->pc);

		if ((code & 0xf8) != 0x58 && (code & 0xf8ff) != 0x5841)
			break;
		if ((code & 0xff) == X86_POP_RBP)
			scratch->fp = walk_read_word(scratch->sp);
		scratch->sp += 8;
		scratch->pc += (code & 0xff) == 0x41 ? 2 : 1;
	}
	__u32 code = walk_read_u32(walk->pc), before = walk_read_u32(walk->pc - 4);

	if (scratch->pc != walk->pc || (code & 0xff) == X86_RET)
		return 1;
	/* A jump, after "pop rbp" or "add rsp, N". */
	return ((code & 0xff) == 0xe9 || (code & 0x38ff) == 0x20ff ||
		(code & 0x38fff8) == 0x20ff48) &&
	       (before >> 24 == X86_POP_RBP || (before & 0xffffff) == 0xc48348);
}

/* Works out the caller's registers. `base` is what the unwind entry's offsets count from. */
WALK_INLINE int dotnet_find_caller(struct walk *walk, __u64 base)
{
	struct dotnet_scratch *scratch = dotnet_scratch(walk);
	__u32 function[3];
	__u8 header[4];

	scratch->sp = walk->sp;
	scratch->fp = walk->fp;
	if (!walk->interrupted || !dotnet_run_epilogue()) {
		if (walk_read(function, sizeof(function), scratch->function) ||
		    walk_read(header, sizeof(header), base + function[2]))
			return DOTNET_STOP_ABSENT;
		__u64 size = 2ULL * header[2];

		WALK_OPAQUE(size);
		if (size > 2ULL * DOTNET_MAX_CODES)
			return STOP_RUNTIME_FRAME;
		if (walk_read(scratch->codes, size, base + function[2] + sizeof(header)))
			return DOTNET_STOP_ABSENT;
		scratch->cursor = 0;
		for (int i = 0; i < DOTNET_MAX_CODES && scratch->cursor < header[2]; i++) {
			int slots = dotnet_undo_code(walk->pc - base - function[0]);

			if (!slots)
				return STOP_RUNTIME_FRAME;
			scratch->cursor += slots;
		}
	}
	if (walk_read(&scratch->pc, sizeof(scratch->pc), scratch->sp))
		return STOP_UNREADABLE;
	scratch->sp += 8;
	return STOP_NOT_YET;
}

#else

#define DOTNET_PROLOGUE_INSTRUCTIONS 16

/* Whether an epilogue has given x29 and x30 their callers' values again. */
WALK_INLINE int dotnet_frame_is_dropped(__u64 pc)
{
	__u32 before = walk_read_u32(pc - 4);

	if ((before & 0xfe407fff) == 0xa8407bfd) /* ldp x29, x30, [sp...] */
		return 1;
	/* ret or br, after "add sp, sp, N" */
	return (walk_read_u32(pc) & 0xffbffc1f) == 0xd61f0000 &&
	       (before & 0xff8003ff) == 0x910003ff;
}

/*
 * Every function sets a frame pointer, often at the low end of its frame. This reads the prologue
 * up to that instruction for the caller's stack pointer, and says whether it has been reached.
 */
WALK_FUNCTION int dotnet_read_prologue(__u64 start)
{
	struct walk *walk = walk_state();

	if (!walk)
		return 0;
	struct dotnet_scratch *scratch = dotnet_scratch(walk);

	scratch->cursor = 0; /* the bytes reserved so far */
	for (__u64 i = 0; i < DOTNET_PROLOGUE_INSTRUCTIONS; i++) {
		__u32 code = walk_read_u32(start + 4 * i), immediate = code >> 10 & 0xfff;

		if (start + 4 * i == walk->pc) {
			scratch->sp = walk->sp + scratch->cursor;
			return 0;
		}
		if ((code & 0xffc003ff) == 0x910003fd) { /* add x29, sp, N */
			scratch->sp = walk->fp - immediate + scratch->cursor;
			return 1;
		}
		if ((code & 0xffc003ff) == 0xd10003ff) /* sub sp, sp, N */
			scratch->cursor += immediate;
		else if ((code & 0xffe003e0) == 0xa9a003e0 || (code & 0xffe003e0) == 0x6da003e0)
			scratch->cursor += 8 * (128 - (code >> 15 & 127)); /* stp a, b, [sp, -N]! */
	}
	scratch->sp = walk->fp + 16;
	return 1;
}

WALK_INLINE int dotnet_find_caller(struct walk *walk, __u64 base)
{
	struct dotnet_scratch *scratch = dotnet_scratch(walk);
	__u64 link[2] = { walk->fp, walk->lr };

	scratch->sp = walk->sp;
	if (!(walk->interrupted && dotnet_frame_is_dropped(walk->pc)) &&
	    dotnet_read_prologue(base + walk_read_u32(scratch->function)) &&
	    walk_read(link, sizeof(link), walk->fp))
		return STOP_UNREADABLE;
	scratch->fp = link[0];
	scratch->pc = link[1];
	return STOP_NOT_YET;
}

#endif
