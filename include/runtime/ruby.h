/*
 * CRuby, as its walker and its reader both see it. A frame's words are a tag (below), the
 * instruction sequence or a C method's ID, and the class that owns the method, or 0.
 */
#pragma once

#include "runtime/interpreter.h"

#define RUBY_POSITION_MASK 0x7fffffU /* the next instruction, in words; all ones if unknown */
#define RUBY_C_METHOD 0x800000U
#define RUBY_COOKIE_SHIFT 24

/* The bits of an object's flags that give its type, and which internal object it is. */
#define RUBY_TYPE_MASK 0x1fU
#define RUBY_INTERNAL_TYPE_MASK (0xf000U | RUBY_TYPE_MASK)

/* Offsets named OWNER_FIELD, then constants. One that a version lacks is 0. */
struct ruby_offsets {
	__u32 context_stack, context_stack_words, context_frame, context_thread, thread_context;
	__u32 frame_pc, frame_iseq, frame_environment;
	__u32 special_method; /* a method that uses $~ or $_ keeps its entry behind them */
	__u32 method_definition, method_owner, definition_id;
	__u32 iseq_body, body_words, body_code, body_path, body_label, body_base_label;
	__u32 body_first_line, body_lines, body_line_count, body_line_index;
	__u32 string_length, string_data, string_embedded;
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

/* Methods' names are never freed, so here a pointer stands for the text. */
INTERPRETER_INLINE __u32 ruby_cookie(const struct ruby_offsets *offsets, __u64 address,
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
