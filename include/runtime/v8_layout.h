/* What the V8 walker is told about one process, and the frames that it gives back. */
#pragma once

#include "runtime/cookie.h"
#include "walk_state.h"

/* Without pointer compression, a word is a small integer or an object's address plus one. */
#define V8_IS_OBJECT(word) (((word)&3) == 1)
#define V8_IS_INTEGER(word) ((__u32)(word) == 0)
#define V8_INTEGER(word) ((__s32)((word) >> 32))
#define V8_FIELD(object, offset) ((object)-1 + (offset))

#define V8_MAP_TYPE 12
#define V8_ARRAY_LENGTH 8
#define V8_FUNCTION_DATA 8
#define V8_SCRIPT_ID 64

/* A "function" is a SharedFunctionInfo: what all the closures of one piece of source share. */
struct v8_layout {
	/* Sets of frame types, a bit for each. */
	__u64 entry_frames, wasm_frames, regexp_frames;
	__u16 function_type, script_type, bytecode_type;
	/* Offsets of fields. */
	__u16 closure_function, function_script, function_number, bytecode_start;
	__u16 bytecode_register, bytecode_offset_register;
};

/*
 * A frame's three words:
 *   tag     flags, then a position, then the function's cookie
 *   first   a place in generated code, below that place's cookie; or 0
 *   second  the function that owns the stack frame; or 0
 * The kernel does not look for the code object: user space finds it from the place.
 */
#define V8_LEAF 0x1       /* interrupted, so the stack frame may be the caller's */
#define V8_HAS_OFFSET 0x2 /* the position is in the function's bytecode */
#define V8_HAS_RETURN 0x4 /* the position leads from the place to what may be a return address */
#define V8_WASM 0x8
#define V8_REGEXP 0x10

#define V8_POSITION_SHIFT 5
#define V8_POSITION_BITS 29 /* signed */
#define V8_COOKIE_SHIFT (V8_POSITION_SHIFT + V8_POSITION_BITS)
#define V8_ADDRESS_BITS 48

/* The collector reuses addresses, but no two functions have the same script and number in it. */
#define V8_FUNCTION_COOKIE(script_id, number)                                          \
	(((((__u64)(script_id) >> 32) << 32 | (__u32)(number)) * COOKIE_MULTIPLIER) >> \
	 (64 - MANAGED_TAG_BITS + V8_COOKIE_SHIFT))
/* From the eight bytes that end with the one at the place. */
#define V8_PLACE_COOKIE(bytes) (((bytes)*COOKIE_MULTIPLIER) >> V8_ADDRESS_BITS)

_Static_assert(sizeof(struct v8_layout) <= RUNTIME_LAYOUT_WORDS * 8, "the layout fits the record");
