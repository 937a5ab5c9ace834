#include "runtime/dotnet/bounds.h"

#include "base/cleanup.h"
#include "base/reader.h"

/* Optional parts that come before the table. */
#define HAS_PATCHPOINTS 1
#define HAS_RICH_DATA 2
#define PATCHPOINT_HEADER_SIZE 32
#define PATCHPOINT_LOCAL_COUNT 8

#define ALSO_UNINSTRUMENTED UINT32_MAX
#define MAX_TABLE (1024 * 1024)
#define IL_BIAS 3 /* the stored values below it stand for an epilogue, the prologue and nothing */
#define IL_PROLOGUE 1
#define SOURCE_BITS 2

/* Bits from the lowest of each byte. */
struct bits {
	struct reader reader;
	uint64_t held;
	unsigned count;
};

static uint32_t read_bits(struct bits *bits, unsigned count)
{
	for (; bits->count < count; bits->count += 8)
		bits->held |= (uint64_t)reader_u8(&bits->reader) << bits->count;
	uint32_t value = bits->held & ((1ULL << count) - 1);

	bits->held >>= count;
	bits->count -= count;
	return value;
}

/* Three bits in each nibble, the highest first; the fourth says that more follow. */
static uint32_t read_nibbles(struct bits *bits)
{
	uint32_t value = 0, nibble;

	do {
		nibble = read_bits(bits, 4);
		value = value << 3 | (nibble & 7);
	} while (nibble & 8);
	return value;
}

uint64_t bounds_of_jitted(struct memory *memory, uint64_t record)
{
	uint8_t flags;

	if (memory_read(memory, record++, &flags, 1) < 0 ||
	    flags & ~(HAS_PATCHPOINTS | HAS_RICH_DATA))
		return 0;
	if (flags & HAS_PATCHPOINTS)
		record += PATCHPOINT_HEADER_SIZE +
			  4ULL * memory_u32(memory, record + PATCHPOINT_LOCAL_COUNT);
	if (flags & HAS_RICH_DATA)
		record += 4ULL + memory_u32(memory, record);
	return record;
}

static int64_t search(struct bits *bits, bool packed, uint32_t wanted)
{
	uint32_t count = read_nibbles(bits), step_bits = 0, il_bits = 0, offset = 0;
	int64_t best = -ENOENT;

	if (packed) {
		step_bits = read_nibbles(bits) % 32 + 1;
		il_bits = read_nibbles(bits) % 32 + 1;
		read_bits(bits, bits->count);
	}
	for (uint32_t i = 0; i < count; i++) {
		read_bits(bits, packed ? SOURCE_BITS : 0);
		offset += packed ? read_bits(bits, step_bits) : read_nibbles(bits);
		uint32_t il = packed ? read_bits(bits, il_bits) : read_nibbles(bits);

		if (!packed)
			read_nibbles(bits);
		if (bits->reader.failed || offset > wanted)
			break;
		if (il >= IL_BIAS)
			best = il - IL_BIAS;
		else if (il == IL_PROLOGUE && best < 0)
			best = 0;
	}
	return best;
}

int64_t bounds_find(struct memory *memory, uint64_t table, unsigned version, uint32_t offset)
{
	uint8_t head[24];
	struct bits bits = { reader_of(head, sizeof(head)) };

	memory_read(memory, table, head, sizeof(head));
	uint32_t size = read_nibbles(&bits);

	if (size == ALSO_UNINSTRUMENTED) {
		size = read_nibbles(&bits);
		read_nibbles(&bits);
	}
	read_nibbles(&bits); /* the size of the variables' table */
	if (!size || size > MAX_TABLE)
		return -ENOENT;
	autofree uint8_t *bytes = malloc(size);

	if (!bytes || memory_read(memory, table + bits.reader.position, bytes, size) < 0)
		return -ENOENT;
	bits = (struct bits){ reader_of(bytes, size) };
	return search(&bits, version >= 10, offset);
}
