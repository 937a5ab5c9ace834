/*
 * Go runs its scheduler, its collector, C code and the vDSO on the thread's own stack (that of
 * "g0"). These steps lead from there back to the goroutine that asked.
 */
#pragma once

#include "go_rule.h"
#include "walker.h"

/* In runtime.g and runtime.gobuf. The linker and runtime/cgo depend on most of these. */
#define GO_G_STACK_LOW 0
#define GO_G_STACK_HIGH 8
#define GO_G_M 48
#define GO_G_SCHED 56
#define GO_SCHED_PC 8
/* These three are a word later before Go 1.25, whose gobuf lost a field. */
#define GO_SCHED_LR 32
#define GO_SCHED_FP 40
#define GO_M_CURG 184

#ifdef ARCH_X86
#define GO_G_REGISTER 14
/* Up to Go 1.20; after it, the frame pointer serves. */
#define GO_CGO_SAVED_G 48
#define GO_CGO_SAVED_DEPTH 40
#else
#define GO_G_REGISTER 28
#define GO_CGO_SAVED_G 0
#define GO_CGO_SAVED_DEPTH 8
#endif

/* Returns from a Go frame of `size` bytes whose stack pointer is `sp`. */
WALK_INLINE int go_leave_frame(struct walk *walk, __u64 sp, __u64 size)
{
#ifdef ARCH_X86
	__u64 pc = walk_read_word(sp + size);
	__u64 fp = size ? walk_read_word(sp + size - 8) : walk->fp;

	size += 8;
#else
	__u64 pc = size ? walk_read_word(sp) : walk->lr;
	__u64 fp = size ? walk_read_word(sp - 8) : walk->fp;
#endif
	if (!pc)
		return STOP_UNREADABLE;
	walk_return(walk, pc, sp + size, fp);
	return STOP_NOT_YET;
}

WALK_INLINE int go_leave_by_frame_pointer(struct walk *walk, __u64 size)
{
#ifdef ARCH_X86
	return go_leave_frame(walk, walk->fp + 8 - size, size);
#else
	return go_leave_frame(walk, walk->fp + 8, size);
#endif
}

/* The runtime.m of a g, if it is one: its g0 points back at it. */
WALK_INLINE __u64 go_m_of(__u64 g)
{
	__u64 m = walk_read_word(g + GO_G_M);

	return m && walk_read_word(walk_read_word(m) + GO_G_M) == m ? m : 0;
}

WALK_INLINE __u64 go_current_m(const struct walk *walk)
{
	__u64 m = go_m_of(walk->registers[GO_G_REGISTER]);

#ifdef ARCH_X86
	/* Assembly and C may have used the register; programs also keep g in their last TLS word.
	 */
	if (!m)
		m = go_m_of(walk_read_word(walk->thread_pointer - 8));
#endif
	return m;
}

WALK_INLINE int go_is_on_stack_of(__u64 g, __u64 sp)
{
	return sp >= walk_read_word(g + GO_G_STACK_LOW) && sp < walk_read_word(g + GO_G_STACK_HIGH);
}

/* Continues where the thread's goroutine has saved its registers. */
WALK_INLINE int go_resume_goroutine(struct walk *walk, __u32 kind, __u64 size)
{
	__u64 m = go_current_m(walk), shift = 0, g, sched, sp;

	if (!m)
		return STOP_RUNTIME_FRAME;
	g = walk_read_word(m + GO_M_CURG);
	if (walk_read_word(g + GO_G_M) != m) {
		shift = 8;
		g = walk_read_word(m + GO_M_CURG + shift);
	}
	/* The goroutine has been put aside, and the scheduler works for nobody. */
	if (walk_read_word(g + GO_G_M) != m)
		return kind == GO_SWITCH_MORESTACK ? STOP_WHOLE
						   : go_leave_frame(walk, walk->sp, size);
	sched = g + GO_G_SCHED;
	sp = walk_read_word(sched);
	if (!sp || go_is_on_stack_of(g, walk->sp))
		return go_leave_frame(walk, walk->sp, size);
	walk->fp = walk_read_word(sched + GO_SCHED_FP + shift);
	if (kind != GO_SWITCH_MORESTACK)
		return go_leave_frame(walk, sp, size);
	walk_return(walk, walk_read_word(sched + GO_SCHED_PC), sp, walk->fp);
	walk->lr = walk_read_word(sched + GO_SCHED_LR + shift);
	return STOP_NOT_YET;
}

/* asmcgocall leaves the g and its depth on the new stack, since a callback can move the old one. */
WALK_INLINE int go_leave_cgo_call(struct walk *walk, __u64 size)
{
	__u64 g = walk_read_word(walk->sp + GO_CGO_SAVED_G);
	__u64 sp = walk_read_word(walk->sp + GO_CGO_SAVED_DEPTH);

	if (g)
		sp = walk_read_word(g + GO_G_STACK_HIGH) - sp;
	return go_leave_frame(walk, sp, size);
}

/* `how` is the cfa_addend of a RULE_GO_SWITCH. The stack pointer can move either way. */
WALK_FUNCTION int step_go_switch(__u32 how)
{
	struct walk *walk = walk_state();
	__u32 kind = GO_SWITCH_KIND(how);
	__u64 size = GO_SWITCH_FRAME_SIZE(how);

	if (!walk)
		return STOP_BAD_FRAME;
	if (kind == GO_SWITCH_FRAME_POINTER)
		return go_leave_by_frame_pointer(walk, size);
	if (kind == GO_SWITCH_CGO && !walk->interrupted)
		return go_leave_cgo_call(walk, size);
	return go_resume_goroutine(walk, kind, size);
}
