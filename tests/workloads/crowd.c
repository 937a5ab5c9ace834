/*
 * crowd KIND COUNT SECONDS [stay]: spins in work() for SECONDS in all, spread over COUNT of a kind.
 *   processes  which are all alive at once
 *   forks      which live one after another
 *   mappings   of its own code, all made first, through which work() is called
 *   stacks     distinct call chains
 *   depth      frames in one chain
 *   generated  pages of code that is in no file, through which work() is called
 * With "stay", it then prints a line and keeps its processes or mappings until it is killed.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define CHAIN_DEPTH 20

typedef void relay_function(void (*to)(double), double seconds);

extern const char __executable_start[];
static int staying;

static void stay_if_asked(void)
{
	if (staying && write(1, "\n", 1) == 1)
		pause();
}

/* In smaller steps than spin(), since a share may be some microseconds. */
FRAME void work(double seconds)
{
	for (double end = thread_seconds() + seconds; thread_seconds() < end;)
		for (int i = 0; i < 10000; i++)
			__asm__ volatile("");
}

FRAME void right(long path, int depth, double seconds);

FRAME void left(long path, int depth, double seconds)
{
	if (depth)
		(path & 1 ? right : left)(path >> 1, depth - 1, seconds);
	else
		work(seconds);
}

FRAME void right(long path, int depth, double seconds)
{
	left(path, depth, seconds);
}

FRAME int through_generated_code(long pages, double seconds)
{
#ifdef __x86_64__
	/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
	static const unsigned char call[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#else
	/* stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret */
	static const unsigned call[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd,
					 0xd65f03c0 };
#endif
	for (long i = 0; i < pages; i++) {
		char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (code == MAP_FAILED)
			return 1;
		memcpy(code, call, sizeof(call));
		__builtin___clear_cache(code, code + sizeof(call));
		((relay_function *)code)(work, seconds / pages);
	}
	return 0;
}

/* It refers to nothing and lies within a page, so it can run wherever that page is mapped. */
FRAME __attribute__((aligned(64))) void relay(void (*to)(double), double seconds)
{
	to(seconds);
}

FRAME int through_mappings(long count, double seconds)
{
	long offset = (const char *)relay - __executable_start, within = offset % getpagesize();
	int self = open("/proc/self/exe", O_RDONLY);
	static char *pages[1 << 16];

	if (count > 1 << 16)
		return 1;
	/* All at one offset, so that the kernel cannot merge them. */
	for (long i = 0; i < count; i++) {
		pages[i] = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, self, offset - within);
		if (pages[i] == MAP_FAILED)
			return 1;
	}
	for (long i = 0; i < count; i++)
		((relay_function *)(pages[i] + within))(work, seconds / count);
	stay_if_asked();
	return 0;
}

/* Each child does its share in turn, and with `linger` then waits for the parent's end. */
FRAME int children(long count, double share, int linger)
{
	int done[2], alive[2];
	char byte = 0;

	if (pipe(done) || pipe(alive))
		return 1;
	for (long i = 0; i < count; i++) {
		pid_t child = fork();

		if (child == 0) {
			close(alive[1]);
			work(share);
			_exit(write(done[1], &byte, 1) != 1 ||
			      (linger && read(alive[0], &byte, 1)));
		}
		if (child < 0 || read(done[0], &byte, 1) != 1 || (!linger && wait(NULL) < 0))
			return 1;
	}
	stay_if_asked();
	close(alive[1]);
	while (wait(NULL) > 0)
		continue;
	return 0;
}

FRAME int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;

	long count = strtol(argv[2], NULL, 10);
	double seconds = strtod(argv[3], NULL);

	staying = argc > 4;
	if (!strcmp(argv[1], "mappings")) {
		return through_mappings(count, seconds);
	} else if (!strcmp(argv[1], "stacks")) {
		for (long i = 0; i < count; i++)
			left(i, CHAIN_DEPTH, seconds / count);
	} else if (!strcmp(argv[1], "depth")) {
		left(0, (int)count, seconds);
	} else if (!strcmp(argv[1], "generated")) {
		return through_generated_code(count, seconds);
	} else {
		return children(count, seconds / count, !strcmp(argv[1], "processes"));
	}
	return 0;
}
