/* Everything that the stack walk knows about the processor. Registers have DWARF's numbers. */
#pragma once

#include <linux/types.h>

#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
#define ARCH_X86 1
#define ARCH_REGISTER_COUNT 17
#define ARCH_BASE 3 /* rbx: the dynamic linker's trampolines realign the stack and keep it here */
#define ARCH_FP 6
#define ARCH_SP 7
#define ARCH_PC 16
#define ARCH_RETURN_COLUMN 16
#define ARCH_RED_ZONE 128
#define ARCH_CALL_PUSHES 8
/* From the stack pointer in the signal trampoline to the registers in its ucontext. */
#define ARCH_SIGNAL_REGISTERS 40
#define ARCH_RETURN_ADDRESS(value) (value)

/* `saved` is the start of a struct sigcontext. */
static inline __attribute__((always_inline)) void arch_signal_registers(__u64 *to,
									const __u64 *saved)
{
	to[0] = saved[13], to[1] = saved[12], to[2] = saved[14], to[3] = saved[11];
	to[4] = saved[9], to[5] = saved[8], to[6] = saved[10], to[7] = saved[15];
	for (int i = 0; i < 8; i++)
		to[8 + i] = saved[i];
	to[ARCH_PC] = saved[16];
}

#elif defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define ARCH_ARM64 1
#define ARCH_REGISTER_COUNT 33
#define ARCH_BASE 19
#define ARCH_FP 29
#define ARCH_LR 30
#define ARCH_SP 31
#define ARCH_PC 32
#define ARCH_RETURN_COLUMN ARCH_LR
#define ARCH_RED_ZONE 16 /* the ABI has none, but Go saves its frame pointer below sp */
#define ARCH_CALL_PUSHES 0
/* Past siginfo (128), the head of ucontext (176) and the fault address. */
#define ARCH_SIGNAL_REGISTERS 312
/* Pointer authentication signs the bits above a 48-bit address. */
#define ARCH_RETURN_ADDRESS(value) ((value) & ((1ULL << 48) - 1))

static inline __attribute__((always_inline)) void arch_signal_registers(__u64 *to,
									const __u64 *saved)
{
	for (int i = 0; i < ARCH_REGISTER_COUNT; i++)
		to[i] = saved[i];
}

#else
#error "hostprof runs on x86-64 and arm64"
#endif
