/*
 * What a runtime's walker may do. Walkers are compiled for BPF and, to finish cold samples, for the
 * host; each side supplies the functions that are only declared here.
 */
#pragma once

#include "walk_state.h"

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

enum code_origin {
	ORIGIN_OTHER,
	ORIGIN_GENERATED,
	ORIGIN_RUNTIME_FILE,
};

/* What kind of mapping holds the frame that a step was called for. */
WALK_INLINE int walk_code_origin(void);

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
