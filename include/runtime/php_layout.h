/*
 * PHP, as its walker and its reader both see it. A closure's function is freed with the closure,
 * often within microseconds, so a frame holds the three strings that name it instead.
 */
#pragma once

#include "runtime/interpreter.h"

/* Offsets named OWNER_FIELD, then constants. */
struct php_offsets {
	__u32 globals_frame, globals_functions;
	__u32 frame_instruction, frame_function, frame_flags, frame_previous;
	__u32 function_name, function_class;
	__u32 function_count, function_instructions, function_file, function_first_line;
	__u32 class_name, instruction_line;

	__u32 instruction_size, top_flag;
};

struct php_layout {
	__u64 current_frame; /* where the pointer to it is */
	/* For the JIT's code, which runs in the frame of execute_ex. */
	__u64 loop_pc;     /* an address in the body of that function */
	__u64 return_slot; /* from its stack pointer; 0 where it keeps a frame pointer instead */
	__u64 text_start, text_end;
	struct php_offsets offsets;
};

_Static_assert(sizeof(struct php_layout) <= RUNTIME_LAYOUT_WORDS * 8, "fits the record");

/* The head of a zend_string, which its bytes follow. */
struct php_string {
	__u64 references;
	__u64 hash; /* 0 until something needs it */
	__u64 length;
};

/* The strings are 0 where there is none. */
struct php_frame {
	__u64 name, class_name, file;
	__u32 line;
	__u32 cookie; /* 0 when a string was not in memory */
};

/* An address has 48 bits, and the lowest 3 of a string's are zero. */
#define PHP_ADDRESS_BITS 45
#define PHP_SPARE_BITS (64 - PHP_ADDRESS_BITS)
#define PHP_LINE_BITS 20
#define PHP_COOKIE_BITS 29
#define PHP_MASK(bits) ((1ULL << (bits)) - 1)

/* The class's name is spread over what the others leave of the three words. */
SHARED_INLINE void php_frame_pack(const struct php_frame *frame, __u64 words[3])
{
	__u64 spread = frame->class_name >> 3 & PHP_MASK(PHP_ADDRESS_BITS);
	__u64 line = frame->line <= PHP_MASK(PHP_LINE_BITS) ? frame->line : 0;

	words[1] = frame->name >> 3 << PHP_SPARE_BITS | (spread & PHP_MASK(PHP_SPARE_BITS));
	spread >>= PHP_SPARE_BITS;
	words[2] = frame->file >> 3 << PHP_SPARE_BITS | (spread & PHP_MASK(PHP_SPARE_BITS));
	spread >>= PHP_SPARE_BITS;
	words[0] = (spread << PHP_COOKIE_BITS | frame->cookie) << PHP_LINE_BITS | line;
}

SHARED_INLINE struct php_frame php_frame_unpack(__u64 tag, __u64 first, __u64 second)
{
	__u64 spread = tag >> (PHP_LINE_BITS + PHP_COOKIE_BITS);

	spread = spread << PHP_SPARE_BITS | (second & PHP_MASK(PHP_SPARE_BITS));
	spread = spread << PHP_SPARE_BITS | (first & PHP_MASK(PHP_SPARE_BITS));
	return (struct php_frame){
		.name = first >> PHP_SPARE_BITS << 3,
		.class_name = spread << 3,
		.file = second >> PHP_SPARE_BITS << 3,
		.line = tag & PHP_MASK(PHP_LINE_BITS),
		.cookie = tag >> PHP_LINE_BITS & PHP_MASK(PHP_COOKIE_BITS),
	};
}

/* By content: each request's heap puts other names at the same addresses. */
SHARED_INLINE long php_mix_string(__u64 *cookie, __u64 address, interpreter_read read,
				  void *context)
{
	struct php_string string;

	if (!address)
		return 0;
	if (read(context, &string, sizeof(string), address))
		return -1;
	if (!string.hash)
		return cookie_mix_text(cookie, address + sizeof(string), string.length, read,
				       context);
	*cookie = cookie_mix(*cookie, string.hash);
	return 0;
}

SHARED_INLINE __u32 php_finish_cookie(__u64 cookie)
{
	return (cookie & PHP_MASK(PHP_COOKIE_BITS)) | 1;
}
