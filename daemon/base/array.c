#include "base/array.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int array_grow(void **items, size_t *capacity, size_t needed, size_t item_size)
{
	size_t wanted = MAX(MAX(needed, *capacity + *capacity / 2), 8);
	char *grown = reallocarray(*items, wanted, item_size);

	if (!grown)
		return -ENOMEM;
	memset(grown + *capacity * item_size, 0, (wanted - *capacity) * item_size);
	*items = grown;
	*capacity = wanted;
	return 0;
}
