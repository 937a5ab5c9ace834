/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* PHP's call frames, and the way out of its JIT's code. */
#pragma once

#include "runtime/interpreter_walk.h"
#include "runtime/machine_code.h"
#include "runtime/pcre.h"
#include "runtime/php_layout.h"

#define PHP_INTERNAL_FUNCTION 1
#define PHP_MOST_JIT_BYTES 64 /* that its code reserves on the stack */

/* A build by GCC keeps the running instruction here, and stores it only before it calls out. */
#ifdef ARCH_X86
#define PHP_INSTRUCTION_REGISTER 15
#else
#define PHP_INSTRUCTION_REGISTER 28
#endif

struct php_walk {
	union object_head head;
	struct php_frame named;
	__u64 frame, cookie;
	__u64 live_instruction; /* for the newest frame only */
	__u64 depth;
};

_Static_assert(sizeof(struct php_walk) <= RUNTIME_SCRATCH_WORDS * 8, "fits the scratch");

/* Gives 0 when the string could be read. */
WALK_FUNCTION int php_add_to_cookie(__u64 string)
{
	struct walk *walk = walk_state();

	return !walk || php_mix_string(&((struct php_walk *)walk->scratch)->cookie, string,
				       interpreter_read_target, 0);
}

WALK_INLINE __u32 php_line(const struct php_walk *state, const struct php_offsets *offsets,
			   __u64 saved)
{
	__u64 start = head_word(&state->head, offsets->function_instructions);
	__u64 size =
		(__u64)head_u32(&state->head, offsets->function_count) * offsets->instruction_size;
	__u64 live = state->live_instruction;

	if (live - start < size && (live - start) % offsets->instruction_size == 0)
		return walk_read_u32(live + offsets->instruction_line);
	if (saved - start < size)
		return walk_read_u32(saved + offsets->instruction_line);
	return head_u32(&state->head, offsets->function_first_line);
}

WALK_INLINE int php_push(struct php_walk *state, __u32 flags)
{
	struct php_frame *named = &state->named;
	__u64 words[3];

	state->cookie = 0;
	named->cookie = 0;
	if (!php_add_to_cookie(named->name) && !php_add_to_cookie(named->class_name) &&
	    !php_add_to_cookie(named->file))
		named->cookie = php_finish_cookie(state->cookie);
	php_frame_pack(named, words);
	state->live_instruction = 0;
	state->depth++;
	return interpreter_push(words[0], words[1], words[2], flags);
}

WALK_FUNCTION int php_take_frame(void)
{
	struct walk *walk = walk_state();

	if (!walk)
		return STOP_RUNTIME_FRAME;

	const struct php_offsets *offsets = &((struct php_layout *)walk->runtime.layout)->offsets;
	struct php_walk *state = (void *)walk->scratch;
	struct php_frame *named = &state->named;
	__u64 function, instruction, class;
	__u32 flags;

	if (!state->frame)
		return STOP_WHOLE;
	if (walk_read_head(&state->head, offsets->frame_previous + 8, state->frame))
		return STOP_RUNTIME_FRAME;
	state->frame = head_word(&state->head, offsets->frame_previous);
	function = head_word(&state->head, offsets->frame_function);
	instruction = head_word(&state->head, offsets->frame_instruction);
	flags = head_u32(&state->head, offsets->frame_flags);
	/* A placeholder, as for `yield from`. */
	if (!function)
		return STOP_NOT_YET;
	/* An internal function is smaller, and what follows it may not be in memory. */
	if (walk_read_head(&state->head, offsets->function_first_line + 4, function) &&
	    (walk_read_head(&state->head, offsets->function_class + 8, function) ||
	     state->head.bytes[0] != PHP_INTERNAL_FUNCTION))
		return STOP_RUNTIME_FRAME;
	class = head_word(&state->head, offsets->function_class);
	*named = (struct php_frame){ .name = head_word(&state->head, offsets->function_name) };
	if (class && named->name)
		named->class_name = walk_read_word(class + offsets->class_name);
	if (state->head.bytes[0] != PHP_INTERNAL_FUNCTION) {
		named->file = head_word(&state->head, offsets->function_file);
		named->line = php_line(state, offsets, instruction);
		return php_push(state, flags & offsets->top_flag ? INTERPRETER_ENTRY : 0);
	}
	if (named->name)
		return php_push(state, 0);
	/* The bottom of a fiber. What resumed it is on another native stack. */
	return state->depth ? STOP_WHOLE : STOP_NOT_YET;
}

DEFINE_INTERPRETER_LOOP(php_run, php_take_frame)

WALK_INLINE int php_walk(void)
{
	struct walk *walk = walk_state();

	if (!walk)
		return STOP_RUNTIME_FRAME;

	const struct php_layout *layout = (const void *)walk->runtime.layout;
	struct php_walk *state = (void *)walk->scratch;

	state->frame = walk_read_word(layout->current_frame);
	state->live_instruction = walk->registers[PHP_INSTRUCTION_REGISTER];
	return php_run();
}

/* On arm64 the JIT moves the stack pointer, but x29 still points into the frame of execute_ex. */
WALK_INLINE __u64 php_loop_sp(const struct walk *walk, const struct php_layout *layout)
{
#ifdef ARCH_ARM64
	__u64 sp = walk->fp + 8 - layout->return_slot;

	if (layout->return_slot && sp - walk->sp <= PHP_MOST_JIT_BYTES)
		return sp;
#endif
	return walk->sp;
}

/* execute_ex jumps to the JIT's code, so the frame is still its own: go on as if it ran. */
WALK_INLINE int php_leave_jit(struct walk *walk, const struct php_layout *layout)
{
	__u64 sp = php_loop_sp(walk, layout);
	__u64 slot = layout->return_slot ? sp + layout->return_slot : walk->fp + 8;
	__u64 caller = ARCH_RETURN_ADDRESS(walk_read_word(slot));

	if (!address_within(caller, layout->text_start, layout->text_end) ||
	    !code_follows_call(caller))
		return STOP_DECLINED;
	walk_return(walk, layout->loop_pc, sp, walk->fp);
	return STOP_NOT_YET;
}

/* A fiber's first function would return to code with no unwind entry, which calls _exit(0). */
WALK_INLINE int php_is_fiber_end(__u64 pc)
{
#ifdef ARCH_X86
	const __u32 branch_target = 0xfa1e0ff3, clear_and_call = 0xe8ff3148;
	__u32 code = walk_read_u32(pc);

	return (code == branch_target ? walk_read_u32(pc + 4) : code) == clear_and_call;
#else
	const __u32 clear = 0xd2800000, call = 0x25;

	return walk_read_u32(pc) == clear && walk_read_u32(pc + 4) >> 26 == call;
#endif
}

WALK_FUNCTION int php_step(void)
{
	struct walk *walk = walk_state();

	if (!walk)
		return STOP_RUNTIME_FRAME;

	const struct php_layout *layout = (const void *)walk->runtime.layout;
	int stop = STOP_DECLINED;

	if (walk_code_origin() != ORIGIN_GENERATED)
		return php_is_fiber_end(walk->pc) ? STOP_WHOLE : STOP_DECLINED;
	/* Whichever of the two knows what the frame pointer holds has the surer test. */
	if (layout->return_slot)
		stop = pcre_step();
	if (stop == STOP_DECLINED)
		stop = php_leave_jit(walk, layout);
	return stop == STOP_DECLINED && !layout->return_slot ? pcre_step() : stop;
}
