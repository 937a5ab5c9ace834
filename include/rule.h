/* How to get from a frame to its caller's. The CFA is the caller's stack pointer. */
#pragma once

#include "arch.h"

enum rule_kind {
	RULE_NONE,        /* no unwind entry covers this code: the frame pointer is tried */
	RULE_OFFSET,      /* CFA = register + cfa_offset */
	RULE_DEREF,       /* CFA = *(register + cfa_offset) + cfa_addend */
	RULE_PLT,         /* x86: CFA = sp + 8, and 8 more where (pc & 15) >= cfa_addend */
	RULE_SIGNAL,      /* the signal trampoline: every register comes from the signal frame */
	RULE_END,         /* a thread's entry: the stack is whole */
	RULE_UNSUPPORTED, /* an expression that none of these describe */
	RULE_GO_SWITCH,   /* Go changed stacks here; cfa_addend says how (see go_switch.h) */
	RULE_KIND_COUNT,
};

/* Where the caller's value of a register is. */
enum rule_place {
	PLACE_SAME, /* still in the register; for the return address, in arm64's link register */
	PLACE_CFA,  /* in memory at CFA + offset */
	PLACE_FP,   /* in memory at this frame's frame pointer + offset */
	PLACE_REGISTER, /* in the register whose number is `offset` */
	PLACE_LOST,
	PLACE_COUNT,
};

/* Compared by its bytes: whatever a kind does not use is zero. */
struct unwind_rule {
	__u8 kind;
	__u8 cfa_register;
	__u8 return_place, fp_place, base_place; /* the base is ARCH_BASE */
	__u8 padding;
	__s16 base_offset;
	__s32 cfa_offset, cfa_addend;
	__s32 return_offset, fp_offset;
};

_Static_assert(sizeof(struct unwind_rule) == 24, "shared with BPF");

/* Rows are loaded by pages of this many bytes of a file. */
#define CODE_PAGE_SHIFT 16
#define CODE_PAGE_SIZE (1U << CODE_PAGE_SHIFT)
