/* V8's objects, read from outside. An object is its tagged address; 0 is none. */
#pragma once

#include "base/buffer.h"
#include "runtime/memory.h"
#include "runtime/v8_layout.h"

#define V8_VERSION(major, minor) ((major)*100 + (minor))
#define V8_LARGEST_TABLE (2 * 1024 * 1024UL)

/* What differs between builds. */
struct v8_constants {
	struct v8_layout walker;
	uint16_t version;
	uint16_t code_type, instructions_type, scope_type;
	uint16_t baseline_kind;
	/* Offsets of fields. */
	uint16_t function_name, scope_variables, bytecode_positions;
	uint16_t code_flags, code_size, code_start, code_data, code_positions;
	/* Indexes in optimised code's deoptimisation data. */
	uint16_t data_function, data_literals, data_inlinings;
	/* The length of each bytecode by operand width; 0 when that is not known. */
	uint8_t bytecode_sizes[3][256];
};

struct v8_heap {
	struct memory *memory;
	struct v8_constants constants;
};

uint64_t v8_field(const struct v8_heap *heap, uint64_t object, uint64_t offset);
/* The instance type, or -1 for what is no object. */
int v8_type(const struct v8_heap *heap, uint64_t object);
/* 0 past the array's end. A weak reference is given as an ordinary one. */
uint64_t v8_element(const struct v8_heap *heap, uint64_t array, uint64_t index);
/* Replaces `out` with the contents of a byte array. */
bool v8_read_bytes(const struct v8_heap *heap, uint64_t array, struct buffer *out);

/* In UTF-16 units; 0 for what is no string. */
uint32_t v8_string_length(const struct v8_heap *heap, uint64_t string);
bool v8_string_read(const struct v8_heap *heap, uint64_t string, uint32_t start, uint32_t count,
		    uint16_t *units);
/* Adds a string's beginning as UTF-8. False when it is no string, or empty. */
bool v8_string_text(const struct v8_heap *heap, uint64_t string, struct buffer *out);
