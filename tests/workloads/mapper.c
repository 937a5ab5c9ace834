/* mapper: maps, protects, faults and calls known amounts, each from its own function. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

#define MEBIBYTE (1024 * 1024UL)

static void *volatile sink;

static inline __attribute__((always_inline)) char *map(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

FRAME char *keep_mapping(void)
{
	return map(32 * MEBIBYTE);
}

FRAME void drop_mapping(void)
{
	munmap(map(16 * MEBIBYTE), 16 * MEBIBYTE);
}

FRAME void punch_mapping(void)
{
	munmap(map(8 * MEBIBYTE) + MEBIBYTE, 2 * MEBIBYTE);
}

FRAME void protect(char *memory)
{
	mprotect(memory, 4 * MEBIBYTE, PROT_READ);
}

FRAME void touch(char *memory)
{
	madvise(memory, 32 * MEBIBYTE, MADV_NOHUGEPAGE);
	for (long page = 0; page < 400; page++)
		memory[page * sysconf(_SC_PAGESIZE)] = 1;
}

FRAME void *open_arena(void *unused)
{
	sink = malloc(1);
	return unused;
}

FRAME void ask_parent(void)
{
	getppid();
}

FRAME void call_often(void)
{
	for (int i = 0; i < 300; i++)
		ask_parent();
}

int main(void)
{
	char *kept = keep_mapping();
	pthread_t thread;

	drop_mapping();
	punch_mapping();
	touch(kept);
	protect(kept);
	call_often();
	pthread_create(&thread, NULL, open_arena, NULL);
	pthread_join(thread, NULL);
	return 0;
}
