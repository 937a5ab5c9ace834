/*
 * stopwatch KIND SECONDS: waits for a line, then prints the nanoseconds that it measured.
 *   interrupts  lost to them in each second of spinning, 30 frames deep
 *   ping-pong   for a byte's trip to another process and back
 *   malloc      for one call, in bursts that are rare enough to stay within a probe's budget
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../spin.h"

#define FRAMES_OUTSIDE_DESCEND 5
#define SHORTEST_INTERRUPT_NS 1e3
#define LONGEST_INTERRUPT_NS 2e5 /* a longer gap is another task's turn */
#define BURST 20
#define MAX_ROUNDS 100000

static double rounds[MAX_ROUNDS];

static inline __attribute__((always_inline)) double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

FRAME double interrupts(double ns)
{
	double last = now_ns(), running = 0, lost = 0;

	while (running < ns) {
		double now = now_ns(), gap = now - last;

		running += gap < LONGEST_INTERRUPT_NS ? gap : 0;
		lost += gap > SHORTEST_INTERRUPT_NS && gap < LONGEST_INTERRUPT_NS ? gap : 0;
		last = now;
	}
	return lost / running * 1e9;
}

FRAME double descend(int depth, double ns)
{
	return depth > 1 ? descend(depth - 1, ns) : interrupts(ns);
}

FRAME double ping_pong(double ns)
{
	int there[2], back[2];
	long trips = 0;
	char byte = 0;

	if (pipe(there) || pipe(back))
		exit(1);
	if (fork() == 0) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			continue;
		_exit(0);
	}

	double start = now_ns();

	for (; now_ns() - start < ns; trips++)
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			exit(1);
	return (now_ns() - start) / (double)trips;
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

FRAME double mallocs(double ns)
{
	void *volatile blocks[BURST];
	size_t count = 0;

	for (double end = now_ns() + ns; now_ns() < end && count < MAX_ROUNDS; usleep(10000)) {
		double start = now_ns();

		for (int i = 0; i < BURST; i++)
			blocks[i] = malloc(64);
		rounds[count++] = (now_ns() - start) / BURST;
		for (int i = 0; i < BURST; i++)
			free(blocks[i]);
	}
	qsort(rounds, count, sizeof(*rounds), compare);
	return rounds[count / 2];
}

FRAME int main(int argc, char **argv)
{
	if (argc != 3 || puts("ready") < 0 || fflush(stdout) || getchar() == EOF)
		return 2;

	double ns = strtod(argv[2], NULL) * 1e9;

	printf("%.1f\n", !strcmp(argv[1], "interrupts") ? descend(30 - FRAMES_OUTSIDE_DESCEND, ns)
			 : !strcmp(argv[1], "malloc")   ? mallocs(ns)
							: ping_pong(ns));
	return 0;
}
