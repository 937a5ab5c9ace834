/*
 * CPython, as its walker and its reader both see it. A frame's words are a tag (below), the code
 * object, and before 3.11 the globals, which lead to the qualified name.
 */
#pragma once

#include "runtime/interpreter.h"

/* The instruction's offset in bytes; all ones if unknown. */
#define PYTHON_POSITION_MASK 0x7fffffU
/* The names were not in memory, so the cookie covers the code object's own fields only. */
#define PYTHON_SHALLOW_COOKIE 0x800000U
#define PYTHON_COOKIE_SHIFT 24

/* Named OWNER_FIELD. One that a version lacks is 0. */
struct python_offsets {
	__u32 runtime_interpreters;
	__u32 runtime_holder, interpreter_holder; /* the thread that took the GIL last */
	__u32 interpreter_next, interpreter_threads;
	__u32 thread_next, thread_interpreter, thread_id, thread_frame;
	__u32 cframe_frame;
	__u32 frame_previous, frame_code, frame_position, frame_globals;
	__u32 frame_entry;      /* `is_entry` in 3.11, then `owner` */
	__u32 first_shim_owner; /* from this owner up, a frame only marks a call from C */
	/* Free-threaded builds give threads their own copies of the bytecode. */
	__u32 frame_copy, code_copies;
	__u32 code_name, code_file, code_first_line, code_lines, code_instructions, code_version;
	__u32 object_type, object_local_count, object_shared_count;
	__u32 type_name, type_members, type_dict, type_flags;
	__u32 dict_keys, function_code, function_name, function_closure;
	__u32 bytes_size, bytes_data;
	__u32 text_length, text_state, text_kind_shift, text_ascii_data, text_compact_data;
};

struct python_layout {
	__u64 interpreters; /* where the head of their list is */
	__u64 holder;       /* where the main interpreter's GIL notes its holder */
	__u32 minor;
	__u32 frame_size, code_size; /* as far as the fields that are read */
	struct python_offsets offsets;
};

_Static_assert(sizeof(struct python_layout) <= RUNTIME_LAYOUT_WORDS * 8, "fits the record");

/* Where a str keeps its characters. */
struct python_text {
	__u64 data, length;
	__u32 width;
};

SHARED_INLINE long python_locate_text(const struct python_offsets *offsets, __u64 object,
				      struct python_text *text, interpreter_read read,
				      void *context)
{
	enum {
		WIDTH = 7,
		COMPACT = 8,
		ASCII = 16
	};
	struct {
		__u64 length, hash;
		__u32 state;
	} header;
	long r = read(context, &header, sizeof(header), object + offsets->text_length);
	__u32 state = header.state >> (offsets->text_kind_shift & 31);

	text->length = header.length;
	text->width = state & WIDTH;
	text->data = object + offsets->text_compact_data;
	if (!(state & COMPACT))
		return r | read(context, &text->data, sizeof(text->data), text->data);
	if (state & ASCII)
		text->data = object + offsets->text_ascii_data;
	return r;
}

SHARED_INLINE __u64 python_shallow_cookie(const struct python_offsets *offsets,
					  const union object_head *code)
{
	__u64 cookie = cookie_mix(0, head_word(code, offsets->code_name));

	cookie = cookie_mix(cookie, head_word(code, offsets->code_file));
	cookie = cookie_mix(cookie, head_word(code, offsets->code_lines));
	cookie = cookie_mix(cookie, head_u32(code, offsets->code_first_line));
	if (offsets->code_version)
		cookie = cookie_mix(cookie, head_u32(code, offsets->code_version));
	return cookie;
}

/*
 * From 3.12 each code object has a serial number. Before that, only the text tells one from its
 * successor: the allocator hands out the same addresses for the names too.
 */
SHARED_INLINE long python_deepen_cookie(__u64 *cookie, const struct python_offsets *offsets,
					__u64 text_object, interpreter_read read, void *context)
{
	struct python_text text;

	if (python_locate_text(offsets, text_object, &text, read, context))
		return -1;
	return cookie_mix_text(cookie, text.data, text.length * text.width, read, context);
}
