// allocator ROUNDS: each site asks for 64 KiB a round. The "leak" ones keep it; "churn" frees it.
#include <cstdio>
#include <cstdlib>
#include <new>
#include <unistd.h>

#include "spin.h"

static const size_t block = 64 * 1024UL;
static void *volatile sink;

FRAME void leak_malloc()
{
	for (int i = 0; i < 16; i++)
		sink = malloc(block / 16);
}

FRAME void leak_calloc()
{
	sink = calloc(16, block / 16);
}

FRAME void leak_realloc()
{
	sink = nullptr;
	sink = realloc(sink, block);
}

FRAME void leak_aligned()
{
	void *memory = nullptr;

	if (posix_memalign(&memory, 16, block / 2) == 0)
		sink = aligned_alloc(64, block / 2);
}

FRAME void leak_new()
{
	sink = new char[block];
}

FRAME void churn()
{
	for (int i = 0; i < 8; i++) {
		sink = malloc(block / 16);
		free(sink);
		sink = new char[block / 16];
		delete[] static_cast<char *>(sink);
	}
}

// An exception must still find its handler while the allocator is probed.
FRAME void survive_failure()
{
	static volatile size_t too_much = 1UL << 60;

	try {
		sink = new char[too_much];
	} catch (const std::bad_alloc &) {
		puts("caught");
	}
}

int main(int argc, char **argv)
{
	for (long round = strtol(argv[1], nullptr, 10); round > 0; round--) {
		leak_malloc();
		leak_calloc();
		leak_realloc();
		leak_aligned();
		leak_new();
		churn();
		usleep(1000);
	}
	if (argc > 2)
		survive_failure();
	return 0;
}
