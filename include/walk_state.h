/*
 * The state of one stack walk, and what a runtime's walker may do with it. Walkers are compiled
 * for BPF and, to finish cold samples, for the host; each side supplies the functions below.
 */
#pragma once

#include "rule.h"

#define WALK_INLINE static inline __attribute__((always_inline))
#ifdef __bpf__
/*
 * A global function is verified once, on its own. Linux 5.10 allows it only integer arguments
 * (at most five) and an int result. Calls nest at most 8 deep and share 512 bytes of stack: a
 * runtime's entry may use 3 levels and 256 bytes, walk_push_*() and interpreter_push() included.
 */
#define WALK_FUNCTION __attribute__((noinline))
/* Keeps the compiler from moving a bounds check away from the value that the verifier follows. */
#define WALK_OPAQUE(variable) __asm__ volatile("" : "+r"(variable))
#else
#define WALK_FUNCTION static inline
#define WALK_OPAQUE(variable) (void)(variable)
#endif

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
	__u32 interrupted;
	__u32 thread_id; /* as the thread's own PID namespace numbers it */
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

/* Can be NULL as far as the verifier knows. */
WALK_INLINE struct walk *walk_state(void);
/* Reads the target's memory. Gives 0, or a negative number and zeroes. */
WALK_INLINE long walk_read(void *to, __u32 size, __u64 address);

/*
 * These add a frame and give STOP_NOT_YET, or STOP_TOO_DEEP.
 *
 * A managed frame is three words that only its runtime understands; `tag` has MANAGED_TAG_BITS.
 * Names are cached by the three, so they hold whatever tells reused addresses apart, and
 * nothing that varies without changing the name or the line.
 */
WALK_FUNCTION int walk_push_managed(__u64 tag, __u64 first, __u64 second);
/* The frame at walk->pc as native code: by file and offset, else by address for a JIT map. */
WALK_FUNCTION int walk_push_native(void);
/* An interpreter's frame, newest first. `flags` is 0 or INTERPRETER_ENTRY. */
WALK_FUNCTION int interpreter_push(__u64 tag, __u64 first, __u64 second, __u32 flags);

/* 0 when it cannot be read. */
WALK_INLINE __u64 walk_read_word(__u64 address)
{
	__u64 value;

	walk_read(&value, sizeof(value), address);
	return value;
}

WALK_INLINE __u32 walk_read_u32(__u64 address)
{
	__u32 value;

	walk_read(&value, sizeof(value), address);
	return value;
}

/* Moves to the caller's frame. */
WALK_INLINE void walk_return(struct walk *walk, __u64 pc, __u64 sp, __u64 fp)
{
	walk->pc = ARCH_RETURN_ADDRESS(pc);
	walk->sp = sp;
	walk->fp = fp;
	walk->lr = 0;
	walk->interrupted = 0;
}

/* Moves to the caller of a frame that has saved the frame pointer beside the return address. */
WALK_INLINE int walk_follow_frame_pointer(struct walk *walk)
{
	__u64 saved[2];

	if (walk->fp < walk->sp || walk->fp & 7 || walk_read(saved, sizeof(saved), walk->fp))
		return STOP_NO_UNWIND_DATA;
	walk_return(walk, saved[1], walk->fp + sizeof(saved), saved[0]);
	return STOP_NOT_YET;
}
