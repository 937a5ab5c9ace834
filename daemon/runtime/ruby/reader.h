/* Reads CRuby's objects. */
#pragma once

#include "runtime/ruby_layout.h"
#include "runtime/runtime.h"
#include "runtime/script_cache.h"

struct ruby_reader {
	struct memory *memory;
	struct ruby_layout layout;
	uint64_t symbols; /* where the array of the IDs' names is referred to */
	struct script_cache cache;
};

/* The row for a version such as 304, or NULL. */
const struct ruby_offsets *ruby_find_offsets(uint32_t version);
void ruby_reader_start(struct ruby_reader *reader, struct memory *memory,
		       const struct ruby_offsets *offsets);

/* 0 for nil, false and the other values that are no pointer. */
uint64_t ruby_flags(const struct ruby_reader *reader, uint64_t value);
/* 0 when it is no array, or too short. */
uint64_t ruby_array_entry(const struct ruby_reader *reader, uint64_t array, uint64_t index);
/* These append to `out`, and leave it alone when they fail. */
bool ruby_read_string(const struct ruby_reader *reader, uint64_t string, struct buffer *out);
bool ruby_read_id(const struct ruby_reader *reader, uint64_t id, struct buffer *out);
/* "Class#" or "Class.", to go before a method's name. An anonymous class has neither. */
bool ruby_read_owner(const struct ruby_reader *reader, uint64_t owner, struct buffer *out);

/* Fills function->lines from an instruction sequence's body. */
bool ruby_read_lines(const struct ruby_reader *reader, const union object_head *body,
		     struct script_function *function);
uint32_t ruby_find_line(const struct script_function *function, uint32_t position);

void ruby_name_frame(struct ruby_reader *reader, const struct managed_frame *frame,
		     struct frame_names *names);
