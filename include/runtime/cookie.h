/*
 * A cookie tells apart the objects that have lived at one address. The walker computes it with the
 * sample and the reader again with the name, by the same code.
 */
#pragma once

#include <linux/types.h>

/* For that code. It takes a function that reads memory, and BPF cannot call through a pointer. */
#define SHARED_INLINE static inline __attribute__((always_inline))

#define COOKIE_MULTIPLIER 0x9e3779b97f4a7c15ULL

SHARED_INLINE __u64 cookie_mix(__u64 cookie, __u64 value)
{
	cookie = (cookie ^ value) * COOKIE_MULTIPLIER;
	return cookie ^ cookie >> 32;
}
