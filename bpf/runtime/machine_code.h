/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* For walkers of generated code, which has no unwind tables and must be read instead. */
#pragma once

#include "walker.h"

#define ARM64_RET 0xd65f03c0
#define X86_RET 0xc3
#define X86_POP_RBP 0x5d

WALK_INLINE __u16 walk_read_u16(__u64 address)
{
	__u16 value;

	walk_read(&value, sizeof(value), address);
	return value;
}

WALK_INLINE int address_within(__u64 address, __u64 start, __u64 end)
{
	return address - start < end - start;
}

/* Whether the instruction before `address` can be a call, as it is before a return address. */
WALK_INLINE int code_follows_call(__u64 address)
{
#ifdef ARCH_X86
	__u64 code = walk_read_word(address - 8);

	return (code >> 24 & 0xff) == 0xe8 ||     /* call rel32 */
	       (code >> 48 & 0x38ff) == 0x10ff || /* call reg, call [reg] */
	       (code >> 40 & 0xf8ff) == 0x50ff || /* call [reg + disp8] */
	       (code >> 32 & 0xffff) == 0x54ff || /* the same, with an index byte */
	       (code >> 16 & 0xf8ff) == 0x90ff || /* call [reg + disp32] */
	       (code >> 16 & 0xffff) == 0x15ff;   /* call [rip + disp32] */
#else
	__u32 code = walk_read_u32(address - 4);

	return (code & 0xfc000000) == 0x94000000 || (code & 0xfffffc1f) == 0xd63f0000; /* bl, blr */
#endif
}

#ifdef ARCH_X86
/* Whether `call *REGISTER`, which ends in ff d0 to ff d7, would return to this address. */
WALK_INLINE int follows_register_call(__u64 pc)
{
	return (walk_read_u32(pc - 4) >> 16 & 0xf8ff) == 0xd0ff;
}
#endif

/* The return address of code that has put nothing on the stack. */
WALK_INLINE __u64 frameless_return_address(const struct walk *walk)
{
#ifdef ARCH_X86
	return walk_read_word(walk->sp);
#else
	return ARCH_RETURN_ADDRESS(walk->lr);
#endif
}

/* Moves to the caller of such code. */
WALK_INLINE int frameless_return(struct walk *walk)
{
#ifdef ARCH_X86
	walk_return(walk, frameless_return_address(walk), walk->sp + 8, walk->fp);
#else
	walk_return(walk, frameless_return_address(walk), walk->sp, walk->fp);
#endif
	return walk->pc ? STOP_NOT_YET : STOP_RUNTIME_FRAME;
}
