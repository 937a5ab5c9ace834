/* The cfa_addend of a RULE_GO_SWITCH: how the function changes stacks, and its frame's size. */
#pragma once

enum go_switch_kind {
	GO_SWITCH_FRAME_POINTER, /* the frame pointer still leads to the old stack */
	GO_SWITCH_SYSTEMSTACK,   /* the goroutine has saved this frame's stack pointer */
	GO_SWITCH_MORESTACK,     /* the goroutine has saved the caller's registers */
	GO_SWITCH_CGO,
};

#define GO_SWITCH(kind, frame_size) ((frame_size) << 4 | (kind))
#define GO_SWITCH_KIND(how) ((how)&15)
#define GO_SWITCH_FRAME_SIZE(how) ((how) >> 4)
