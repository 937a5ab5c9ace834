/* Reads CPython's objects. */
#pragma once

#include "runtime/python_layout.h"
#include "runtime/runtime.h"
#include "runtime/script_cache.h"

struct python_reader {
	struct memory *memory;
	struct python_layout layout;
	struct script_cache cache;
};

/* Appends a str as UTF-8. */
bool python_read_text(const struct python_reader *reader, uint64_t object, struct buffer *out);
bool python_has_type(const struct python_reader *reader, uint64_t object, const char *name);
void python_name_frame(struct python_reader *reader, const struct managed_frame *frame,
		       struct frame_names *names);

/* The line of the instruction at `position`, or the first line where the table has none. */
uint32_t python_find_line(uint32_t minor, const struct script_function *function,
			  uint32_t position);

/*
 * Before 3.11 only functions know their qualified names. Gives that str of the function that runs
 * `code` in the module or in one of its classes, or 0.
 */
uint64_t python_find_qualified_name(const struct python_reader *reader, uint64_t globals,
				    uint64_t code, uint64_t name);
