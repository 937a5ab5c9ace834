/* nested_allocator: 100 blocks of 64 KiB from each function that musl builds on malloc(). */
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

#define BLOCK 65536

static void *volatile sink;

FRAME void by_calloc(void)
{
	sink = calloc(1, BLOCK);
}

FRAME void by_realloc(void)
{
	sink = NULL;
	sink = realloc(sink, BLOCK);
}

FRAME void by_posix_memalign(void)
{
	void *memory;

	if (posix_memalign(&memory, 64, BLOCK) == 0)
		sink = memory;
}

int main(void)
{
	for (int i = 0; i < 100; i++) {
		by_calloc();
		by_realloc();
		by_posix_memalign();
		usleep(1000);
	}
	return 0;
}
