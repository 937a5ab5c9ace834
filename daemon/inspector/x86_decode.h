/* The length of an x86-64 instruction, and what it does to the stack and to the flow of control. */
#pragma once

#include "base/reader.h"

enum x86_flow {
	X86_NEXT,
	X86_CALL,
	X86_BRANCH,
	X86_JUMP,
	X86_RETURN,
	X86_STOP, /* goes nowhere known, or sets the stack pointer to what cannot be followed */
};

struct x86_instruction {
	enum x86_flow flow;
	int32_t pushed;   /* bytes; negative for a pop */
	int32_t distance; /* from its end to its target, or to the address that it loads */
	bool has_target;
	bool moves_fp; /* it is a push or a pop of rbp */
};

/* Reads at least one byte. */
struct x86_instruction x86_decode(struct reader *code);
