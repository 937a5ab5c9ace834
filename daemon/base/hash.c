#include "base/hash.h"

#include <string.h>
#include <sys/auxv.h>
#include <xxhash.h>

static uint64_t seed;

__attribute__((constructor)) static void choose_seed(void)
{
	/* Hashed, since the C library takes its stack canary from the same bytes. */
	seed = XXH3_64bits((const void *)getauxval(AT_RANDOM), 16);
}

uint64_t hash_bytes(const void *data, size_t size)
{
	return XXH3_64bits_withSeed(data, size, seed);
}
