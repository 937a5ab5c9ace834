/*
 * The runtime files each precompiled method under its entry point before it first runs it. That
 * table covers generic instances and composite images alike, so the image's own are not needed.
 */
#include "runtime/dotnet/precompiled.h"

#include "base/array.h"

#define HEADER_SIGNATURE 0x525452 /* "RTR" */
#define HEADER_SECTION_COUNT 12
#define HEADER_SECTIONS 16
#define SECTION_DEBUG_INFO 105
#define MAX_SECTIONS 64

/* In the runtime's ReadyToRunInfo, which starts with its Module. */
#define INFO_HEADER 16
#define INFO_COMPOSITE 40
#define INFO_FUNCTIONS 80
#define INFO_FUNCTION_COUNT 88

/* Where the fields that move between versions and processors are looked for. */
#define MODULE_SEARCH_START 512
#define MODULE_SEARCH_END 1536
#define INFO_SEARCH_START 256
#define INFO_SEARCH_END 640

#define MAX_HANDLERS 256
#define MAX_PROBES 64
#define BUCKET_SLOTS 4
#define COLLISION (1ULL << 63)
#define ARRAY_BLOCK 16

struct bucket {
	uint64_t keys[BUCKET_SLOTS], values[BUCKET_SLOTS];
};

static uint64_t info_at(struct memory *memory, uint64_t module, uint64_t offset)
{
	uint64_t info = memory_u64(memory, module + offset);

	if (!info || memory_u64(memory, info) != module)
		return 0;
	info = memory_u64(memory, info + INFO_COMPOSITE);
	return memory_u32(memory, memory_u64(memory, info + INFO_HEADER)) == HEADER_SIGNATURE ? info
											      : 0;
}

static uint64_t find_info(struct clr *clr, uint64_t module)
{
	for (unsigned at = MODULE_SEARCH_START; !clr->module_precompiled && at < MODULE_SEARCH_END;
	     at += 8)
		if (info_at(clr->memory, module, at))
			clr->module_precompiled = at;
	return info_at(clr->memory, module, clr->module_precompiled);
}

/* The runtime's PtrHashMap: double hashing over buckets, after one that holds their count. */
static uint64_t look_up(struct memory *memory, uint64_t slot, uint64_t key)
{
	uint64_t buckets = memory_u64(memory, slot), count = memory_u64(memory, buckets);
	struct bucket bucket;

	if (count < 2 || count > UINT32_MAX)
		return 0;
	uint32_t hash = key >> 2, step = 1 + ((uint32_t)(key >> 5) + 1) % (count - 1);

	for (unsigned probe = 0; probe < MAX_PROBES; probe++, hash += step) {
		memory_read(memory, buckets + sizeof(bucket) * (1 + hash % count), &bucket,
			    sizeof(bucket));
		for (unsigned i = 0; i < BUCKET_SLOTS; i++)
			if (bucket.keys[i] == key)
				return bucket.values[i] << 1;
		if (!(bucket.values[0] & COLLISION))
			break;
	}
	return 0;
}

static uint64_t method_at(struct clr *clr, uint64_t info, uint64_t entry_point)
{
	for (unsigned at = INFO_SEARCH_START; !clr->precompiled_methods && at < INFO_SEARCH_END;
	     at += 8)
		if (look_up(clr->memory, info + at, entry_point))
			clr->precompiled_methods = at;
	return clr->precompiled_methods
		       ? look_up(clr->memory, info + clr->precompiled_methods, entry_point)
		       : 0;
}

int precompiled_find(struct clr *clr, uint64_t module, uint64_t base, uint32_t offset,
		     struct precompiled_method *found)
{
	struct memory *memory = clr->memory;
	uint64_t info = find_info(clr, module), table = memory_u64(memory, info + INFO_FUNCTIONS);
	uint64_t low = 0, high = memory_u32(memory, info + INFO_FUNCTION_COUNT);

	while (low < high) {
		uint64_t middle = (low + high) / 2;

		if (memory_u32(memory, table + middle * DOTNET_FUNCTION_SIZE) <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	/* A method's exception handlers have unwind entries of their own, after the method's. */
	for (unsigned i = 0; low-- && i < MAX_HANDLERS; i++) {
		uint32_t start = memory_u32(memory, table + low * DOTNET_FUNCTION_SIZE);
		uint64_t method = method_at(clr, info, base + start);

		if (method) {
			*found = (struct precompiled_method){
				method, memory_u64(memory, info + INFO_HEADER), low, start
			};
			return 0;
		}
	}
	return -ENOENT;
}

/* The trailing ones of the first byte count the bytes that follow. */
static uint32_t read_number(struct memory *memory, uint64_t *address)
{
	uint64_t bytes = memory_u64(memory, *address);
	unsigned size = __builtin_ctzll(~bytes | 1 << 4) + 1;

	*address += size;
	return size == 5 ? bytes >> 8 : (bytes & ((1ULL << 8 * size) - 1)) >> size;
}

/* A sparse array: an offset for each block of elements, and a binary tree within the block. */
static uint64_t array_element(struct memory *memory, uint64_t array, uint32_t index)
{
	uint32_t head = read_number(memory, &array), block = 0;
	uint64_t width = 1 << MIN(head & 3, 2);

	if (index >= head >> 2)
		return 0;
	memory_read(memory, array + index / ARRAY_BLOCK * width, &block, width);
	uint64_t node = array + block;

	for (uint32_t bit = ARRAY_BLOCK / 2; bit; bit /= 2) {
		uint64_t next = node;
		uint32_t value = read_number(memory, &next);

		if (!(value & 3)) /* a leaf that names its one element */
			return value >> 2 == index % ARRAY_BLOCK ? next : 0;
		if (!(value & (index & bit ? 2 : 1)))
			return 0;
		node = index & bit ? node + (value >> 2) : next;
	}
	return node;
}

uint64_t precompiled_bounds(struct memory *memory, uint64_t base,
			    const struct precompiled_method *method)
{
	uint32_t count = memory_u32(memory, method->header + HEADER_SECTION_COUNT);
	struct {
		uint32_t type, offset, size;
	} section;

	for (uint64_t i = 0; i < MIN(count, MAX_SECTIONS); i++) {
		memory_read(memory, method->header + HEADER_SECTIONS + i * sizeof(section),
			    &section, sizeof(section));
		if (section.type != SECTION_DEBUG_INFO)
			continue;
		uint64_t element = array_element(memory, base + section.offset, method->function),
			 next = element;
		uint32_t shared = read_number(memory, &next); /* how far back an equal table is */

		return !element ? 0 : shared ? element - shared : next;
	}
	return 0;
}
