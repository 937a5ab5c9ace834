/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * CPython's frames. The thread's state is found in the interpreters' own lists, not in thread-local
 * storage: that needs no knowledge of the libc, and works while the thread has released the GIL.
 */
#pragma once

#include "runtime/interpreter_walk.h"
#include "runtime/python_layout.h"

/* A pthread_t is the thread pointer on x86-64, and lies a `struct pthread` below it on arm64. */
#define PYTHON_PTHREAD_REACH 4096
/* From 3.14 a frame's references carry flags in their low bits. */
#define PYTHON_REFERENCE_FLAGS 3ULL

struct python_walk {
	union object_head head;
	__u64 interpreter, thread; /* the search's place in the lists */
	__u64 frame;
	/* From 3.12 only the next frame tells whether this one is an entry, so it is held back. */
	__u64 held_tag, held_code;
	__u64 last_code, last_cookie; /* spares a recursion the reads */
};

_Static_assert(sizeof(struct python_walk) <= RUNTIME_SCRATCH_WORDS * 8, "fits the scratch");

/* The newest frame of a thread state, if that is the sampled thread's. */
WALK_INLINE __u64 python_own_frame(const struct walk *walk, __u64 thread)
{
	const struct python_layout *layout = (const void *)walk->runtime.layout;
	const struct python_offsets *offsets = &layout->offsets;
	__u64 id = walk_read_word(thread + offsets->thread_id), frame;

	if (!id || walk->thread_pointer - id >= PYTHON_PTHREAD_REACH)
		return 0;
	frame = walk_read_word(thread + offsets->thread_frame);
	if (layout->minor == 11 || layout->minor == 12)
		frame = walk_read_word(frame + offsets->cframe_frame);
	return frame;
}

/* Looks at one thread state. A thread that runs no Python has none, which is no fault. */
WALK_INLINE int python_search(const struct walk *walk, struct python_walk *state,
			      const struct python_offsets *offsets)
{
	if (state->thread) {
		state->frame = python_own_frame(walk, state->thread);
		state->thread = walk_read_word(state->thread + offsets->thread_next);
		return STOP_NOT_YET;
	}
	if (!state->interpreter)
		return STOP_WHOLE;
	state->thread = walk_read_word(state->interpreter + offsets->interpreter_threads);
	state->interpreter = walk_read_word(state->interpreter + offsets->interpreter_next);
	return STOP_NOT_YET;
}

/* Leaves the tag's bits for this code object in `last_cookie`. */
WALK_FUNCTION int python_read_cookie(__u64 code)
{
	struct walk *walk = walk_state();

	if (!walk)
		return STOP_RUNTIME_FRAME;

	const struct python_layout *layout = (const void *)walk->runtime.layout;
	const struct python_offsets *offsets = &layout->offsets;
	struct python_walk *state = (void *)walk->scratch;
	__u64 shallow, deep;

	if (walk_read_head(&state->head, layout->code_size, code))
		return STOP_RUNTIME_FRAME;
	deep = shallow = python_shallow_cookie(offsets, &state->head);
	if (!offsets->code_version &&
	    !python_deepen_cookie(&deep, offsets, head_word(&state->head, offsets->code_name),
				  interpreter_read_target, 0) &&
	    !python_deepen_cookie(&deep, offsets, head_word(&state->head, offsets->code_file),
				  interpreter_read_target, 0))
		state->last_cookie = (__u64)(__u32)deep << PYTHON_COOKIE_SHIFT;
	else
		state->last_cookie =
			(__u64)(__u32)shallow << PYTHON_COOKIE_SHIFT | PYTHON_SHALLOW_COOKIE;
	state->last_code = code;
	return STOP_NOT_YET;
}

WALK_INLINE __u64 python_position(const struct python_layout *layout,
				  const union object_head *frame, __u64 code)
{
	const struct python_offsets *offsets = &layout->offsets;
	__u64 start = code + offsets->code_instructions, position;
	__u64 copy = offsets->frame_copy ? head_u32(frame, offsets->frame_copy) : 0;

	/* The copies follow their count. */
	if (copy)
		start = walk_read_word(walk_read_word(code + offsets->code_copies) + 8 + 8 * copy);
	if (layout->minor >= 11)
		position = head_word(frame, offsets->frame_position) - start;
	else
		position = (__u64)head_u32(frame, offsets->frame_position) << (layout->minor == 10);
	return position < PYTHON_POSITION_MASK ? position : PYTHON_POSITION_MASK;
}

WALK_INLINE int python_release_held(struct python_walk *state, __u32 flags)
{
	__u64 code = state->held_code;

	state->held_code = 0;
	return code ? interpreter_push(state->held_tag, code, 0, flags) : STOP_NOT_YET;
}

WALK_INLINE int python_take_frame(struct python_walk *state, const struct python_layout *layout)
{
	const struct python_offsets *offsets = &layout->offsets;
	__u64 code, position, globals;
	__u32 entry;
	int stop;

	if (walk_read_head(&state->head, layout->frame_size, state->frame))
		return STOP_RUNTIME_FRAME;
	state->frame = head_word(&state->head, offsets->frame_previous);
	entry = head_byte(&state->head, offsets->frame_entry);
	if (layout->minor >= 12 && entry >= offsets->first_shim_owner)
		return python_release_held(state, INTERPRETER_ENTRY);

	code = head_word(&state->head, offsets->frame_code) & ~PYTHON_REFERENCE_FLAGS;
	globals = head_word(&state->head, offsets->frame_globals);
	position = python_position(layout, &state->head, code);
	stop = python_release_held(state, 0);
	if (!stop && (code != state->last_code || !code))
		stop = python_read_cookie(code);
	if (stop)
		return stop;
	if (layout->minor <= 10)
		return interpreter_push(state->last_cookie | position, code, globals,
					INTERPRETER_ENTRY);
	state->held_tag = state->last_cookie | position;
	state->held_code = code;
	if (layout->minor == 11 && entry)
		return python_release_held(state, INTERPRETER_ENTRY);
	return STOP_NOT_YET;
}

WALK_FUNCTION int python_step(void)
{
	struct walk *walk = walk_state();

	if (!walk)
		return STOP_RUNTIME_FRAME;

	const struct python_layout *layout = (const void *)walk->runtime.layout;
	struct python_walk *state = (void *)walk->scratch;
	int stop;

	if (!state->frame)
		return python_search(walk, state, &layout->offsets);
	stop = python_take_frame(state, layout);
	/* 3.15 ends each list with a marker, so a state with no code may be an idle twin. */
	return stop || state->frame || !state->last_code ? stop : STOP_WHOLE;
}

DEFINE_INTERPRETER_LOOP(python_run, python_step)

WALK_INLINE int python_walk(void)
{
	struct walk *walk = walk_state();

	if (!walk)
		return STOP_RUNTIME_FRAME;

	const struct python_layout *layout = (const void *)walk->runtime.layout;
	struct python_walk *state = (void *)walk->scratch;
	int stop;

	/* A running thread mostly holds the GIL, which saves the search. */
	state->frame = python_own_frame(walk, walk_read_word(layout->holder));
	state->interpreter = walk_read_word(layout->interpreters);
	stop = python_run();
	python_release_held(state, stop == STOP_WHOLE ? INTERPRETER_ENTRY : 0);
	return stop;
}
