/* From a place in generated code or in bytecode to a position in the source. */
#pragma once

#include "runtime/v8/heap.h"

#define V8_DEEPEST_INLINING 30

struct v8_code {
	uint64_t object;
	uint64_t start; /* of its instructions */
	uint32_t size;
	uint32_t offset; /* of the place, among them */
	enum {
		V8_CODE_STUB,
		V8_CODE_REGEXP,
		V8_CODE_BASELINE,
		V8_CODE_OPTIMISED,
	} kind;
	bool by_maglev;
};

/* The functions that run at a place in optimised code, innermost first. */
struct v8_calls {
	struct v8_call {
		uint64_t function;
		int64_t position; /* negative when unknown */
	} items[V8_DEEPEST_INLINING];
	unsigned count;
};

bool v8_code_find(const struct v8_heap *heap, uint64_t address, struct v8_code *code);

int64_t v8_bytecode_position(const struct v8_heap *heap, uint64_t bytecode, uint32_t offset);
/* Negative when it is unknown, and also when the code was not compiled from this bytecode. */
int64_t v8_baseline_position(const struct v8_heap *heap, const struct v8_code *code,
			     uint64_t bytecode);

/* An element of optimised code's deoptimisation data. */
uint64_t v8_code_data(const struct v8_heap *heap, const struct v8_code *code, uint64_t index);
/* A function among its literals; for a negative index, the one that it was compiled for. */
uint64_t v8_code_function(const struct v8_heap *heap, const struct v8_code *code, int32_t literal);
/* By its table of source positions. There is always one call at least. */
void v8_code_calls(const struct v8_heap *heap, const struct v8_code *code, struct v8_calls *calls);
