/* The length of an instruction, and what it does to the stack and to the flow of control. */
#pragma once

#include "arch.h"
#include "base/reader.h"

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_BRANCH,
	FLOW_JUMP,
	FLOW_RETURN,
	FLOW_STOP, /* goes nowhere known, or sets the stack pointer to what cannot be followed */
};

struct transfer {
	bool happens;
	int16_t place; /* above the lower of the stack pointers before and after the instruction */
};

struct instruction {
	enum flow flow;
	int32_t pushed;   /* bytes; negative for a pop */
	int32_t distance; /* from its end to its target, or to what may start a function */
	bool has_target;
	bool stores; /* else it loads what it transfers */
	struct transfer fp, lr;
};

/* Each reads at least one byte, or fails the reader. Both are always built, to be fuzzed. */
struct instruction instruction_decode_x86(struct reader *code);
struct instruction instruction_decode_arm64(struct reader *code);

#ifdef ARCH_X86
#define instruction_decode instruction_decode_x86
#else
#define instruction_decode instruction_decode_arm64
#endif
