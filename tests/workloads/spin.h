/* Burns a given amount of CPU time, however busy the machine is. */
#pragma once

#include <time.h>

/* A frame that the compiler neither inlines, clones nor leaves by a tail call. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static inline __attribute__((always_inline)) double thread_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void spin(double seconds)
{
	for (double end = thread_seconds() + seconds; thread_seconds() < end;)
		for (int i = 0; i < 200000; i++)
			__asm__ volatile("");
}
