/* From a place in generated code or in bytecode to a position in the source. */
#pragma once

#include "runtime/v8/heap.h"

struct v8_code {
	uint64_t object;
	uint32_t offset; /* of the place, among its instructions */
	enum {
		V8_CODE_STUB,
		V8_CODE_REGEXP,
		V8_CODE_BASELINE,
		V8_CODE_OPTIMISED,
	} kind;
};

struct v8_position {
	int64_t in_source; /* negative when unknown */
	int inlining;      /* negative outside inlined functions */
};

bool v8_code_find(const struct v8_heap *heap, uint64_t address, struct v8_code *code);

int64_t v8_bytecode_position(const struct v8_heap *heap, uint64_t bytecode, uint32_t offset);
/* Negative when it is unknown, and also when the code was not compiled from this bytecode. */
int64_t v8_baseline_position(const struct v8_heap *heap, const struct v8_code *code,
			     uint64_t bytecode);

/* The function that optimised code was compiled for. */
uint64_t v8_optimised_function(const struct v8_heap *heap, const struct v8_code *code);
struct v8_position v8_optimised_position(const struct v8_heap *heap, const struct v8_code *code);
/* Gives the inlined function that `position` lies in, and moves `position` to its call. */
uint64_t v8_leave_inlined(const struct v8_heap *heap, const struct v8_code *code,
			  struct v8_position *position);
