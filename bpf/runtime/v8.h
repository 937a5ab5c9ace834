/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * V8. All of its code keeps the frame pointer, both what it generates and the builtins, which lie
 * in its file without unwind rules. So the work here is to say what each frame is.
 */
#pragma once

#include "runtime/machine_code.h"
#include "runtime/v8_layout.h"

/* On arm64, JSEntry saves x19-x28 and d8-d15 above its frame record. */
#ifdef ARCH_ARM64
#define V8_ENTRY_SAVED_BYTES (18 * 8)
#else
#define V8_ENTRY_SAVED_BYTES 0
#endif

/* How many words from the stack pointer are searched for a return address. */
#define V8_BUILTIN_WORDS 10
#define V8_PROLOGUE_WORDS 2
/* Smaller numbers are not worth a read that would fault. */
#define V8_LOWEST_CODE_BITS 16

/* The words around a frame pointer. */
struct v8_frame {
	__u64 offset;   /* into the bytecode, while it is interpreted */
	__u64 bytecode; /* while it is interpreted or runs as baseline code */
	__u64 argument_count;
	__u64 closure;
	__u64 context; /* in a frame that is not JavaScript's, twice the frame's type */
	__u64 caller_fp, return_address;
};

struct v8_scratch {
	struct v8_frame frame;
	__u64 function, tag;
};

_Static_assert(sizeof(struct v8_scratch) <= RUNTIME_SCRATCH_WORDS * 8, "it fits the walk's");

WALK_INLINE int v8_has_type(__u64 word, __u16 type)
{
	return V8_IS_OBJECT(word) &&
	       walk_read_u16(V8_FIELD(walk_read_word(V8_FIELD(word, 0)), V8_MAP_TYPE)) == type;
}

WALK_INLINE __u64 v8_position(__u64 flag, __u64 position)
{
	return flag | (position & ((1ULL << V8_POSITION_BITS) - 1)) << V8_POSITION_SHIFT;
}

/* A frame that is still being built has only the slots at and above the stack pointer. */
WALK_INLINE int v8_slot_is_filled(const struct walk *walk, __u64 slot_offset)
{
	return walk->fp - __builtin_offsetof(struct v8_frame, caller_fp) + slot_offset >= walk->sp;
}
#define V8_FILLED(walk, slot) v8_slot_is_filled(walk, __builtin_offsetof(struct v8_frame, slot))

/* Whether the frame is a JavaScript function's. If so, sets the scratch's function and tag. */
WALK_FUNCTION int v8_read_function(void)
{
	struct walk *walk = walk_state();

	if (!walk)
		return 0;
	const struct v8_layout *layout = (const void *)walk->runtime.layout;
	struct v8_scratch *scratch = (void *)walk->scratch;

	if (!V8_FILLED(walk, closure) || !V8_IS_OBJECT(scratch->frame.context) ||
	    !V8_IS_OBJECT(scratch->frame.closure))
		return 0;
	__u64 function = walk_read_word(V8_FIELD(scratch->frame.closure, layout->closure_function));

	if (!v8_has_type(function, layout->function_type))
		return 0;
#ifndef __bpf__
	/* A cold sample's closure is read late, and another may have its address by then. */
	__u64 data = walk_read_word(V8_FIELD(function, V8_FUNCTION_DATA));

	if (V8_FILLED(walk, offset) && V8_IS_INTEGER(scratch->frame.offset) &&
	    data != scratch->frame.bytecode &&
	    v8_has_type(scratch->frame.bytecode, layout->bytecode_type) &&
	    v8_has_type(data, layout->bytecode_type))
		return 0;
#endif
	__u64 script = walk_read_word(V8_FIELD(function, layout->function_script));
	__u64 script_id = walk_read_word(V8_FIELD(script, V8_SCRIPT_ID));
	__u32 number = walk_read_u32(V8_FIELD(function, layout->function_number));

	/* A builtin has `undefined` for a script, and is named by its symbol. */
	if (walk_code_origin() == ORIGIN_RUNTIME_FILE && !v8_has_type(script, layout->script_type))
		return 0;
	scratch->function = function;
	scratch->tag = V8_FUNCTION_COOKIE(script_id, number) << V8_COOKIE_SHIFT;
	return 1;
}

WALK_INLINE __u64 v8_register(const struct walk *walk, __u64 number)
{
	WALK_OPAQUE(number);
	return number < ARCH_REGISTER_COUNT ? walk->registers[number] : 0;
}

/* Where an interpreted function stands in its bytecode, or -1. */
WALK_FUNCTION int v8_bytecode_offset(void)
{
	struct walk *walk = walk_state();

	if (!walk)
		return -1;
	const struct v8_layout *layout = (const void *)walk->runtime.layout;
	const struct v8_frame *frame = (const void *)walk->scratch;
	__u64 start = layout->bytecode_start - 1;

	if (!V8_FILLED(walk, offset) || !V8_IS_INTEGER(frame->offset) ||
	    !v8_has_type(frame->bytecode, layout->bytecode_type))
		return -1;
	/* The frame has it as of the last call; between calls only a register does. */
	if (walk->interrupted && v8_register(walk, layout->bytecode_register) == frame->bytecode) {
		__u64 offset = v8_register(walk, layout->bytecode_offset_register) - start;

		if (offset < walk_read_word(V8_FIELD(frame->bytecode, V8_ARRAY_LENGTH)) >> 32)
			return (int)offset;
	}
	return (frame->offset >> 32) > start ? (int)((frame->offset >> 32) - start) : 0;
}

/*
 * If interrupted code has no frame of its own, a place inside the call that reached it. A builtin
 * that is about to make a tail call still has some words above its return address.
 */
WALK_INLINE __u64 v8_frameless_caller(const struct walk *walk, int most_words)
{
	if (!walk->interrupted)
		return 0;
#ifdef ARCH_X86
	for (int i = 0; i < most_words && walk->sp + 8ULL * i < walk->fp; i++) {
		__u64 address = walk_read_word(walk->sp + 8ULL * i);

		if (address >> V8_LOWEST_CODE_BITS && !(address >> V8_ADDRESS_BITS) &&
		    address != walk->fp && code_follows_call(address))
			return address - 1;
	}
	return 0;
#else
	__u64 address = frameless_return_address(walk);

	return code_follows_call(address) ? address - 1 : 0;
#endif
}

WALK_INLINE __u64 v8_place(__u64 address)
{
	if (!address)
		return 0;
	return address | V8_PLACE_COOKIE(walk_read_word(address - 7)) << V8_ADDRESS_BITS;
}

/* A builtin, and the function in whose frame it runs, if there is one. */
WALK_FUNCTION int v8_push_builtin(void)
{
	struct walk *walk = walk_state();

	if (!walk)
		return STOP_RUNTIME_FRAME;
	const struct v8_scratch *scratch = (const void *)walk->scratch;

	if (!v8_read_function())
		return walk_push_native();
	int offset = v8_bytecode_offset();
	__u64 caller = v8_frameless_caller(walk, offset < 0 ? V8_BUILTIN_WORDS : 1);
	__u64 tag = scratch->tag | (offset < 0 ? 0 : v8_position(V8_HAS_OFFSET, offset));

	/* Below another frame, an interpreted function's builtin is only the interpreter's loop. */
	if ((walk->interrupted || offset < 0) && walk_push_native())
		return STOP_TOO_DEEP;
	return walk_push_managed(tag, v8_place(caller), scratch->function);
}

WALK_FUNCTION int v8_push_generated(void)
{
	struct walk *walk = walk_state();

	if (!walk)
		return STOP_RUNTIME_FRAME;
	const struct v8_scratch *scratch = (const void *)walk->scratch;
	__u64 address = walk->pc - !walk->interrupted;
	__u64 tag = walk->interrupted ? V8_LEAF : 0;

	if (!v8_read_function())
		return walk_push_managed(tag, v8_place(address), 0);
	int offset = v8_bytecode_offset();
	__u64 distance = v8_frameless_caller(walk, V8_PROLOGUE_WORDS) - address;

	if (distance + (1ULL << (V8_POSITION_BITS - 1)) < 1ULL << V8_POSITION_BITS && offset < 0)
		tag |= v8_position(V8_HAS_RETURN, distance);
	if (offset >= 0)
		tag |= v8_position(V8_HAS_OFFSET, offset);
	return walk_push_managed(tag | scratch->tag, v8_place(address), scratch->function);
}

WALK_FUNCTION int v8_step(void)
{
	struct walk *walk = walk_state();
	int origin = walk_code_origin();

	if (!walk || origin == ORIGIN_OTHER)
		return STOP_DECLINED;
	const struct v8_layout *layout = (const void *)walk->runtime.layout;
	struct v8_frame *frame = (void *)walk->scratch;
	__u64 type = 0;
	int stop;

	/* A copy of the stack may hold nothing below the stack pointer. */
	if (walk->fp < walk->sp || walk->fp & 7 || walk_read(&frame->caller_fp, 16, walk->fp))
		return STOP_DECLINED;
	if (V8_FILLED(walk, offset)) {
		walk_read(frame, 40, walk->fp - 40);
	} else {
		frame->closure = walk_read_word(walk->fp - 16);
		frame->context = walk_read_word(walk->fp - 8);
	}
	if (V8_FILLED(walk, context) && !(frame->context & ~0x7eULL))
		type = 1ULL << (frame->context >> 1);

	if (origin == ORIGIN_RUNTIME_FILE)
		stop = v8_push_builtin();
	else if (type & (layout->wasm_frames | layout->regexp_frames))
		stop = walk_push_managed(type & layout->wasm_frames ? V8_WASM : V8_REGEXP, 0, 0);
	else
		stop = v8_push_generated();
	if (stop)
		return stop;
	walk_return(walk, frame->return_address,
		    walk->fp + 16 + (type & layout->entry_frames ? V8_ENTRY_SAVED_BYTES : 0),
		    frame->caller_fp);
	return STOP_NOT_YET;
}
