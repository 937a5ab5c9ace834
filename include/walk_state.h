/* The state of one stack walk. */
#pragma once

#include "rule.h"

#define MAX_FRAMES 1024
/* An interpreter spends several native frames on each of its own; they are dropped to fit. */
#define MAX_NATIVE_STEPS (4 * MAX_FRAMES)

/* How a walk ended. Anything after STOP_WHOLE becomes the reason in "[incomplete: ...]". */
enum walk_stop {
	STOP_NOT_YET,  /* the step succeeded */
	STOP_DECLINED, /* a runtime's step only: not its code, and the state is unchanged */
	STOP_WHOLE,
	STOP_COLD, /* user space must finish it */
	STOP_TOO_DEEP,
	STOP_UNREADABLE,
	STOP_NO_MAPPING,
	STOP_NO_UNWIND_DATA,
	STOP_UNSUPPORTED_RULE,
	STOP_BAD_FRAME,
	STOP_RUNTIME_FRAME,   /* a runtime's frame made no sense */
	STOP_RUNTIME_PENDING, /* the runtime had not been read yet */
	STOP_32_BIT,
	STOP_FILE_GONE,
	STOP_FILE_UNREADABLE,
	STOP_STACK_COPY_ENDED,
	STOP_COPY_LIMIT,
	STOP_MEMORY_LIMIT,
	STOP_COUNT,
};

enum runtime_kind {
	RUNTIME_NONE,
	RUNTIME_HOTSPOT,
	RUNTIME_DOTNET,
	RUNTIME_PYTHON,
	RUNTIME_V8,
	RUNTIME_RUBY,
	RUNTIME_PHP,
	RUNTIME_COUNT,
	RUNTIME_UNREAD = RUNTIME_COUNT, /* there is one, which is walked as native code */
};

#define RUNTIME_LAYOUT_WORDS 60
#define RUNTIME_SCRATCH_WORDS 64

/* What user space has learnt about the runtime in one process. */
struct runtime_record {
	__u64 start_ns; /* with exec_count, which process and program it is about */
	__u32 exec_count;
	__u32 kind;
	/* Addresses that go straight to the runtime's step, whatever is mapped there. May be empty.
	 */
	__u64 code_start, code_end;
	__u64 layout[RUNTIME_LAYOUT_WORDS]; /* the runtime's own struct */
};

struct walk {
	__u64 pc, sp, fp;
	__u64 lr; /* arm64's link register while it is known, else 0 */
	/* Set in the first frame and after a signal frame: pc is exact, and `registers` hold. */
	__u64 interrupted;
	__u64 registers[ARCH_REGISTER_COUNT];
	__u64 thread_pointer;     /* the FS base, or TPIDR_EL0 */
	__u64 base, base_address; /* ARCH_BASE's value, or where it is saved; 0 when unknown */
	struct runtime_record runtime;
	/* The walker's own, for state and for buffers too large for the stack. Zeroed for each
	 * walk. */
	__u64 scratch[RUNTIME_SCRATCH_WORDS];
};

/* Marks the oldest interpreter frame that one native call of the interpreter's loop runs. */
#define INTERPRETER_ENTRY 1
#define MANAGED_TAG_BITS 56
