#include "recording/live_memory.h"

#include <string.h>

#include "base/array.h"
#include "base/hash.h"

static int fetch(struct guard *guard, struct process *process, uint64_t address,
		 struct buffer *bytes)
{
	int r = access_read_memory(guard, process_target(process), address, LIVE_BLOCK_SIZE, bytes);

	if (r != -ESRCH || process->threads[0] == process->threads[1])
		return r;
	/* The thread that was sampled last has ended. */
	process->threads[0] = process->threads[1];
	return access_read_memory(guard, process_target(process), address, LIVE_BLOCK_SIZE, bytes);
}

int live_memory_read(struct live_memory *memory, struct processes *processes,
		     struct process *process, uint64_t sample_ns, uint64_t address, void *to,
		     size_t size)
{
	for (size_t done = 0, step; done < size; done += step, address += step) {
		uint64_t start = address - address % LIVE_BLOCK_SIZE;
		struct live_block *block = &memory->blocks[hash_word(start) % LIVE_BLOCKS];

		if (!start)
			return -EFAULT;
		if (block->address != start || block->process != process->number ||
		    block->newest_sample_ns < sample_ns) {
			int r = fetch(processes->guard, process, start, &block->bytes);

			block->address = r < 0 ? 0 : start;
			block->process = process->number;
			block->newest_sample_ns = process->sampled_ns;
			if (r < 0)
				return r;
		}
		step = MIN(size - done, start + LIVE_BLOCK_SIZE - address);
		memcpy((uint8_t *)to + done, block->bytes.data + (address - start), step);
	}
	return 0;
}

void live_memory_clear(struct live_memory *memory)
{
	for (size_t i = 0; i < LIVE_BLOCKS; i++) {
		buffer_clear(&memory->blocks[i].bytes);
		memory->blocks[i].address = 0;
	}
}
