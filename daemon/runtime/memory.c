#include "runtime/memory.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"

#define LEAST_COST 64
#define TEXT_STEP 256 /* divides every page size, so no step runs into an unmapped page */

int memory_read(struct memory *memory, uint64_t address, void *to, size_t size)
{
	size_t cost = MAX(size, LEAST_COST);
	int r = -E2BIG;

	if (cost <= memory->budget) {
		memory->budget -= cost;
		r = address > INT64_MAX - size ? -EFAULT
					       : memory->read(memory->context, address, to, size);
	}
	if (r < 0) {
		memory->failed = true;
		memset(to, 0, size);
	}
	return r;
}

bool memory_append(struct memory *memory, uint64_t address, size_t size, struct buffer *out)
{
	if (!size)
		return true;
	void *to = buffer_extend(out, size);

	return to && memory_read(memory, address, to, size) == 0;
}

int memory_read_text(struct memory *memory, uint64_t address, char *to, size_t capacity)
{
	to[capacity - 1] = 0;
	for (size_t done = 0; done < capacity - 1;) {
		size_t step = MIN(capacity - 1 - done, TEXT_STEP - (address + done) % TEXT_STEP);
		int r = memory_read(memory, address + done, to + done, step);

		if (r < 0 || memchr(to + done, 0, step))
			return r;
		done += step;
	}
	return 0;
}
