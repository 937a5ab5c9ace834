/*
 * CRuby, as its walker and its reader both see it. A frame's words are a tag (below), the
 * instruction sequence or a C method's ID, and the class that owns the method, or 0.
 */
#pragma once

#include "runtime/interpreter.h"

#define RUBY_POSITION_MASK 0x3fffffU /* the next instruction, in words; all ones if unknown */
/* The label was not in memory, so the cookie covers the body's own fields only. */
#define RUBY_SHALLOW_COOKIE 0x400000U
#define RUBY_C_METHOD 0x800000U
#define RUBY_COOKIE_SHIFT 24

/* The bits of an object's flags that give its type, and which internal object it is. */
#define RUBY_TYPE_MASK 0x1fU
/* A string with this flag has its bytes elsewhere; an array with it has its entries inside. */
#define RUBY_STORAGE_FLAG (1U << 13)
#define RUBY_INTERNAL_TYPE_MASK (0xf000U | RUBY_TYPE_MASK)

/* Of the length of an embedded string, which 3.1 keeps among the flags. */
#define RUBY_LENGTH_SHIFT 14

enum ruby_type {
	RUBY_CLASS = 2,
	RUBY_MODULE = 3,
	RUBY_STRING = 5,
	RUBY_ARRAY = 7,
};

/* Offsets named OWNER_FIELD, then constants. One that a version lacks is 0. */
struct ruby_offsets {
	__u32 context_stack, context_stack_words, context_frame, context_thread, thread_context;
	__u32 frame_pc, frame_iseq, frame_environment;
	__u32 special_method; /* a method that uses $~ or $_ keeps its entry behind them */
	__u32 method_definition, method_owner, definition_id;
	__u32 iseq_body, body_words, body_code, body_path, body_label, body_base_label;
	__u32 body_first_line, body_lines, body_line_count, body_line_index;
	__u32 string_embedded;
	__u32 array_length, array_data, array_embedded;
	__u32 class_extension, extension_variables, table_count, table_entries; /* 3.1 */
	__u32 class_variables;                                                  /* 3.2 */
	__u32 class_path, class_attached;

	__u32 frame_size, line_size;
	__u32 singleton_flag, string_length_mask, array_length_mask, last_operator;
	__u32 special_type, method_type, iseq_type;
};

/* Where each thread keeps a module's thread-local variables. */
struct thread_local_block {
	/* The block's entry in the thread's vector of modules, in bytes; 0 if it needs none. */
	__u64 vector_entry;
	__s64 offset; /* from that entry's value, or else from the thread pointer */
};

#define RUBY_MOST_CONTEXT_CANDIDATES 32

struct ruby_layout {
	/* The words that may be `ruby_current_ec`: one if its symbol is known, else all. */
	struct thread_local_block context;
	__u32 context_candidates;
	__u32 body_size; /* as far as the fields that are read */
	__u64 text_start, text_end;
	struct ruby_offsets offsets;
};

_Static_assert(sizeof(struct ruby_layout) <= RUNTIME_LAYOUT_WORDS * 8, "fits the record");

/* Where a String keeps its bytes. */
struct ruby_text {
	__u64 data, length;
};

SHARED_INLINE long ruby_locate_text(const struct ruby_offsets *offsets, __u64 object,
				    struct ruby_text *text, interpreter_read read, void *context)
{
	struct {
		__u64 flags, class, length, data;
	} string;

	if (read(context, &string, sizeof(string), object) ||
	    (string.flags & RUBY_TYPE_MASK) != RUBY_STRING)
		return -1;
	*text = (struct ruby_text){ string.data, string.length };
	if (string.flags & RUBY_STORAGE_FLAG)
		return 0;
	text->data = object + offsets->string_embedded;
	if (offsets->string_length_mask)
		text->length = (string.flags & offsets->string_length_mask) >> RUBY_LENGTH_SHIFT;
	return 0;
}

/* Compaction moves a name and gives its place to the next, so only the text tells them apart. */
SHARED_INLINE long ruby_deepen_cookie(__u64 *cookie, const struct ruby_offsets *offsets,
				      const union object_head *body, interpreter_read read,
				      void *context)
{
	struct ruby_text text;

	if (ruby_locate_text(offsets, head_word(body, offsets->body_label), &text, read, context))
		return -1;
	return cookie_mix_text(cookie, text.data, text.length, read, context);
}

SHARED_INLINE __u64 ruby_shallow_cookie(const struct ruby_offsets *offsets, __u64 address,
					const union object_head *body)
{
	__u64 cookie = cookie_mix(0, address);

	cookie = cookie_mix(cookie, head_word(body, offsets->body_code));
	cookie = cookie_mix(cookie, head_word(body, offsets->body_path));
	cookie = cookie_mix(cookie, head_word(body, offsets->body_label));
	cookie = cookie_mix(cookie, head_word(body, offsets->body_base_label));
	cookie = cookie_mix(cookie, head_u32(body, offsets->body_words));
	return cookie_mix(cookie, head_u32(body, offsets->body_first_line));
}
