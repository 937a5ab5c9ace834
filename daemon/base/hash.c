#include "base/hash.h"

#include <string.h>
#include <sys/auxv.h>
/* Keys are short, so a call into the library would cost more than the hash. */
#define XXH_INLINE_ALL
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

uint64_t hash_word(uint64_t word)
{
	return XXH3_64bits_withSeed(&word, sizeof(word), seed);
}
