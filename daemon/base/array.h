/* Fixed and growing arrays. */
#pragma once

#include <stddef.h>
#include <sys/param.h> /* MIN, MAX */

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Makes room for `needed` items; new ones are zero. Gives 0 or -ENOMEM. */
#define ARRAY_RESERVE(items, capacity, needed) \
	array_reserve((void **)&(items), &(capacity), (needed), sizeof(*(items)))

int array_grow(void **items, size_t *capacity, size_t needed, size_t item_size);

static inline int array_reserve(void **items, size_t *capacity, size_t needed, size_t item_size)
{
	return needed <= *capacity ? 0 : array_grow(items, capacity, needed, item_size);
}
