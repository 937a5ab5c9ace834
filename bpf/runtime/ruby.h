/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* CRuby's control frames, which are complete under YJIT too, and the way out of YJIT's code. */
#pragma once

#include "runtime/interpreter_walk.h"
#include "runtime/machine_code.h"
#include "runtime/ruby_layout.h"

/* From vm_core.h, the same in every version. */
#define RUBY_ENVIRONMENT_LOCAL 0x2
#define RUBY_FRAME_FINISH 0x20
#define RUBY_FRAME_NATIVE 0x80
#define RUBY_MAGIC_MASK 0x7fff0001
#define RUBY_MAGIC_C_METHOD 0x55550001
#define RUBY_MAGIC_TOP 0x44440001
#define RUBY_MAGIC_DUMMY 0x79990001
#define RUBY_LINK_FLAGS 3ULL

#define RUBY_MOST_NESTED_BLOCKS 16
#define RUBY_LARGEST_STACK (1ULL << 32)
#define RUBY_JIT_FRAME_WORDS 24

/* What lies at and below an environment pointer. */
struct ruby_environment {
	__u64 method, outer, flags;
};

struct ruby_walk {
	union object_head head;
	struct ruby_environment environment;
	__u64 frame, end;
	__u64 owner, definition; /* of the frame's method, or 0 */
};

_Static_assert(sizeof(struct ruby_walk) <= RUNTIME_SCRATCH_WORDS * 8, "fits the scratch");

WALK_INLINE long ruby_read_environment(struct ruby_walk *state, __u64 pointer)
{
	return walk_read(&state->environment, sizeof(state->environment),
			 pointer - __builtin_offsetof(struct ruby_environment, flags));
}

/* Goes out from a block's environment to its method's, and fills `owner` and `definition`. */
WALK_FUNCTION int ruby_find_method(void)
{
	struct walk *walk = walk_state();

	if (!walk)
		return 0;

	const struct ruby_offsets *offsets = &((struct ruby_layout *)walk->runtime.layout)->offsets;
	struct ruby_walk *state = (void *)walk->scratch;
	__u64 size = offsets->method_owner + 8;

	state->owner = state->definition = 0;
	for (int i = 0; !(state->environment.flags & RUBY_ENVIRONMENT_LOCAL); i++)
		if (i == RUBY_MOST_NESTED_BLOCKS ||
		    ruby_read_environment(state, state->environment.outer & ~RUBY_LINK_FLAGS))
			return 0;
	if (!state->environment.method ||
	    walk_read_head(&state->head, size, state->environment.method))
		return 0;
	if ((state->head.words[0] & RUBY_INTERNAL_TYPE_MASK) == offsets->special_type)
		walk_read_head(&state->head, size,
			       head_word(&state->head, offsets->special_method));
	if ((state->head.words[0] & RUBY_INTERNAL_TYPE_MASK) == offsets->method_type) {
		state->owner = head_word(&state->head, offsets->method_owner);
		state->definition = head_word(&state->head, offsets->method_definition);
	}
	return 0;
}

WALK_INLINE int ruby_push_iseq(struct ruby_walk *state, const struct ruby_layout *layout,
			       __u64 iseq, __u64 pc, __u32 flags)
{
	const struct ruby_offsets *offsets = &layout->offsets;
	__u64 body = walk_read_word(iseq + offsets->iseq_body), position, cookie, deep;

	if (walk_read_head(&state->head, layout->body_size, body))
		return STOP_RUNTIME_FRAME;
	/* YJIT stores the pc only before it calls out, so it may be another frame's. */
	position = (pc - head_word(&state->head, offsets->body_code)) / 8;
	if (position > head_u32(&state->head, offsets->body_words) || position > RUBY_POSITION_MASK)
		position = RUBY_POSITION_MASK;
	deep = cookie = ruby_shallow_cookie(offsets, body, &state->head);
	if (ruby_deepen_cookie(&deep, offsets, &state->head, interpreter_read_target, 0))
		position |= RUBY_SHALLOW_COOKIE;
	else
		cookie = deep;
	return interpreter_push((__u64)(__u32)cookie << RUBY_COOKIE_SHIFT | position, iseq,
				state->owner, flags & RUBY_FRAME_FINISH ? INTERPRETER_ENTRY : 0);
}

WALK_FUNCTION int ruby_take_frame(void)
{
	struct walk *walk = walk_state();

	if (!walk)
		return STOP_RUNTIME_FRAME;

	const struct ruby_layout *layout = (const void *)walk->runtime.layout;
	const struct ruby_offsets *offsets = &layout->offsets;
	struct ruby_walk *state = (void *)walk->scratch;
	__u64 iseq, pc, id;
	__u32 flags, magic;

	if (state->frame >= state->end)
		return STOP_WHOLE;
	if (walk_read_head(&state->head, offsets->frame_size, state->frame) ||
	    ruby_read_environment(state, head_word(&state->head, offsets->frame_environment)))
		return STOP_RUNTIME_FRAME;
	state->frame += offsets->frame_size;
	iseq = head_word(&state->head, offsets->frame_iseq);
	pc = head_word(&state->head, offsets->frame_pc);
	flags = state->environment.flags;
	magic = flags & RUBY_MAGIC_MASK;
	if (magic == RUBY_MAGIC_C_METHOD) {
		ruby_find_method();
		id = walk_read_word(state->definition + offsets->definition_id);
		return id ? interpreter_push(RUBY_C_METHOD, id, state->owner, 0) : STOP_NOT_YET;
	}
	/* Blocks written in C, and frames that only hold a place: the loop runs none of them. */
	if (flags & RUBY_FRAME_NATIVE || magic == RUBY_MAGIC_DUMMY ||
	    (magic == RUBY_MAGIC_TOP && !pc))
		return STOP_NOT_YET;
	ruby_find_method();
	return ruby_push_iseq(state, layout, iseq, pc, flags);
}

DEFINE_INTERPRETER_LOOP(ruby_run, ruby_take_frame)

/* Says whether the word at `address` points to an execution context, and then takes its frames. */
WALK_FUNCTION int ruby_try_context(__u64 address)
{
	struct walk *walk = walk_state();

	if (!walk)
		return 0;

	const struct ruby_offsets *offsets = &((struct ruby_layout *)walk->runtime.layout)->offsets;
	struct ruby_walk *state = (void *)walk->scratch;
	__u64 context = walk_read_word(address), stack, thread;

	if (!context || walk_read_head(&state->head, offsets->context_thread + 8, context))
		return 0;
	stack = head_word(&state->head, offsets->context_stack);
	thread = head_word(&state->head, offsets->context_thread);
	state->frame = head_word(&state->head, offsets->context_frame);
	state->end = stack + 8 * head_word(&state->head, offsets->context_stack_words);
	return state->end - stack < RUBY_LARGEST_STACK && state->frame > stack &&
	       state->frame < state->end && offsets->frame_size &&
	       (state->end - state->frame) % offsets->frame_size == 0 &&
	       walk_read_word(thread + offsets->thread_context) == context;
}

WALK_INLINE __u64 ruby_thread_locals(const struct walk *walk,
				     const struct thread_local_block *block)
{
#ifdef ARCH_X86
	__u64 vector = walk->thread_pointer + 8;
#else
	__u64 vector = walk->thread_pointer;
#endif

	if (!block->vector_entry)
		return walk->thread_pointer + block->offset;
	return walk_read_word(walk_read_word(vector) + block->vector_entry) + block->offset;
}

WALK_INLINE int ruby_walk(void)
{
	struct walk *walk = walk_state();

	if (!walk)
		return STOP_RUNTIME_FRAME;

	const struct ruby_layout *layout = (const void *)walk->runtime.layout;
	__u64 candidates = ruby_thread_locals(walk, &layout->context);
	int found = 0;

	for (__u64 i = 0;
	     i < RUBY_MOST_CONTEXT_CANDIDATES && i < layout->context_candidates && !found; i++)
		found = ruby_try_context(candidates + 8 * i);
	/* A thread that runs no Ruby has no context. */
	return found ? ruby_run() : STOP_WHOLE;
}

#ifdef ARCH_X86
/* Returns through one word of the stack, if that is where the generated code's frame ends. */
WALK_FUNCTION int ruby_try_return(__u64 slot)
{
	struct walk *walk = walk_state();

	if (!walk)
		return STOP_RUNTIME_FRAME;

	const struct ruby_layout *layout = (const void *)walk->runtime.layout;
	__u64 pc;

	/* ZJIT keeps a frame pointer, and YJIT does when asked to. */
	if (slot == walk->fp)
		return walk_follow_frame_pointer(walk);
	pc = walk_read_word(slot);
	/* Ruby enters generated code through a register. */
	if (!address_within(pc, layout->text_start, layout->text_end) || !follows_register_call(pc))
		return STOP_DECLINED;
	walk_return(walk, pc, slot + 8, walk->fp);
	return STOP_NOT_YET;
}
#endif

/*
 * YJIT runs any number of methods in one native frame, which is left out: the control frames name
 * them. It holds three saved registers, and more around some calls.
 */
WALK_INLINE int ruby_step(void)
{
	struct walk *walk = walk_state();
	int stop = STOP_DECLINED;

	if (!walk || walk_code_origin() != ORIGIN_GENERATED)
		return STOP_DECLINED;
#ifdef ARCH_X86
	for (__u64 i = 0; i < RUBY_JIT_FRAME_WORDS && stop == STOP_DECLINED; i++)
		stop = ruby_try_return(walk->sp + 8 * i);
#else
	if (walk_follow_frame_pointer(walk) == STOP_NOT_YET)
		stop = STOP_NOT_YET;
#endif
	return stop;
}
