/* Numbers that follow from a seed, and are the same on every machine. */
#pragma once

#include <stdint.h>

static inline uint32_t random_below(uint64_t *seed, uint32_t limit)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*seed >> 33) % limit;
}

/* Every length in bits, from none to 64, is as likely as any other. */
static inline uint64_t random_word(uint64_t *seed)
{
	unsigned bits = random_below(seed, 65);
	uint64_t word = 0;

	for (int i = 0; i < 4; i++)
		word = word << 16 | random_below(seed, 1 << 16);
	return bits ? (word | 1ULL << 63) >> (64 - bits) : 0;
}
