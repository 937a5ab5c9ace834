/* A binary search over addresses that are kept in any form. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* How many rising addresses are at or below one; the answer is known to lie from `low` to `high`.
 */
static inline size_t address_rank(uint64_t (*address_at)(void *context, size_t number),
				  void *context, size_t low, size_t high, uint64_t address)
{
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (address_at(context, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
