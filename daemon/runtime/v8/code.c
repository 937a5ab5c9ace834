#include "runtime/v8/code.h"

#include <sys/param.h>

#include "base/cleanup.h"
#include "base/reader.h"

#define SCAN_PAGE 4096
#define LARGEST_CODE (2 * 1024 * 1024UL)
#define LOWEST_ADDRESS 0x10000
#define INSTRUCTIONS_CODE 8
#define WRAPPED_FUNCTION 8
#define CODE_KIND_MASK 0xf
#define CODE_KIND_REGEXP 3 /* asked only of versions that give such frames no type */

#define WIDE_PREFIX 0
#define EXTRA_WIDE_PREFIX 1

#define POSITION_IS_EXTERNAL 1
#define POSITION_OFFSET_BITS 30
#define INLINING_MASK 0xffff
#define FIRST_VERSION_WITH_BREAKABLE_BIT V8_VERSION(14, 0)

struct v8_position {
	int64_t in_source; /* negative when unknown */
	int inlining;      /* negative outside inlined functions */
};

struct inlining {
	uint64_t call;
	int32_t literal; /* negative when the function was inlined into itself */
	uint32_t padding;
};

/* Whether the object at `header` holds instructions, and the address among them. */
static bool code_holds(const struct v8_heap *heap, uint64_t header, uint64_t address,
		       struct v8_code *code)
{
	const struct v8_constants *constants = &heap->constants;
	uint64_t object = header + 1, start = header + constants->code_start;
	uint32_t kind, size;

	/* After Node.js 18, a code object is apart from its instructions. */
	if (constants->instructions_type != constants->code_type) {
		object = v8_field(heap, object, INSTRUCTIONS_CODE);
		start = v8_field(heap, object, constants->code_start);
	}
	size = memory_u32(heap->memory, V8_FIELD(object, constants->code_size));
	if (v8_type(heap, object) != constants->code_type || start <= header ||
	    address - start >= size)
		return false;
	kind = memory_u8(heap->memory, V8_FIELD(object, constants->code_flags)) & CODE_KIND_MASK;
	*code = (struct v8_code){ object, start, size, address - start, V8_CODE_STUB };
	code->by_maglev = kind == constants->baseline_kind + 1U;
	if (kind >= constants->baseline_kind)
		code->kind =
			kind == constants->baseline_kind ? V8_CODE_BASELINE : V8_CODE_OPTIMISED;
	else if (kind == CODE_KIND_REGEXP && !constants->walker.regexp_frames)
		code->kind = V8_CODE_REGEXP;
	return true;
}

/*
 * A closure's own code is not always the code that runs: it changes with each tier, with on-stack
 * replacement and with deoptimisation. But the nearest header before an address always is.
 */
bool v8_code_find(const struct v8_heap *heap, uint64_t address, struct v8_code *code)
{
	uint64_t words[SCAN_PAGE / 8];

	for (uint64_t end = address & ~7ULL; end && address - end < LARGEST_CODE;) {
		uint64_t start = (end - 1) & ~(SCAN_PAGE - 1ULL);

		if (memory_read(heap->memory, start, words, end - start))
			return false;
		for (size_t i = (end - start) / 8; i-- > 0;) {
			uint64_t map = words[i];

			if (!V8_IS_OBJECT(map) || map & 4 || map < LOWEST_ADDRESS ||
			    map >> V8_ADDRESS_BITS)
				continue;
			if (memory_u16(heap->memory, V8_FIELD(map, V8_MAP_TYPE)) ==
			    heap->constants.instructions_type)
				return code_holds(heap, start + 8 * i, address, code);
		}
		end = start;
	}
	return false;
}

/* Both parts are stored plus one. */
static struct v8_position unpack_position(uint64_t packed)
{
	if (packed & POSITION_IS_EXTERNAL)
		packed &= ~0ULL << (1 + POSITION_OFFSET_BITS);
	return (struct v8_position){
		(int64_t)(packed >> 1 & ((1U << POSITION_OFFSET_BITS) - 1)) - 1,
		(int)(packed >> (1 + POSITION_OFFSET_BITS) & INLINING_MASK) - 1,
	};
}

/* The last position at or before an offset. Each entry is two differences from the one before. */
static struct v8_position search_positions(const struct v8_heap *heap, uint64_t table,
					   uint32_t offset)
{
	AUTO_CLEAR(buffer_clear) struct buffer bytes = {};
	/* Formerly a sign told statements from expressions; now two flags come first. */
	unsigned flag_bits = heap->constants.version >= FIRST_VERSION_WITH_BREAKABLE_BIT ? 2 : 1;
	uint64_t position = 0;
	int64_t reached = -1; /* the function's entry has an offset of its own */
	struct reader reader;

	if (!v8_read_bytes(heap, table, &bytes))
		return unpack_position(0);
	reader = reader_of(bytes.data, bytes.size);
	while (reader_left(&reader)) {
		uint32_t step = (uint32_t)reader_uleb(&reader) >> flag_bits;
		uint64_t zigzag = reader_uleb(&reader);

		reached += step;
		if (reader.failed || reached > offset)
			break;
		position += (zigzag >> 1) ^ -(zigzag & 1);
	}
	return unpack_position(position);
}

int64_t v8_bytecode_position(const struct v8_heap *heap, uint64_t bytecode, uint32_t offset)
{
	uint64_t table = v8_field(heap, bytecode, heap->constants.bytecode_positions);

	return search_positions(heap, table, offset).in_source;
}

static bool skip_bytecode(const struct v8_heap *heap, struct reader *bytecodes)
{
	uint8_t bytecode = reader_u8(bytecodes);
	unsigned width = bytecode == WIDE_PREFIX ? 1 : bytecode == EXTRA_WIDE_PREFIX ? 2 : 0;
	uint8_t size =
		heap->constants.bytecode_sizes[width][width ? reader_u8(bytecodes) : bytecode];

	return size && reader_bytes(bytecodes, size - 1);
}

/* The code's table has the length of the prologue, and then of each bytecode's instructions. */
int64_t v8_baseline_position(const struct v8_heap *heap, const struct v8_code *code,
			     uint64_t bytecode)
{
	const struct v8_constants *constants = &heap->constants;
	AUTO_CLEAR(buffer_clear) struct buffer table = {};
	uint64_t size = v8_field(heap, bytecode, V8_ARRAY_LENGTH) >> 32;
	autofree uint8_t *bytes = size <= V8_LARGEST_TABLE ? malloc(size + 1) : NULL;

	if (!bytes || v8_field(heap, code->object, constants->code_data) != bytecode ||
	    !v8_read_bytes(heap, v8_field(heap, code->object, constants->code_positions), &table) ||
	    memory_read(heap->memory, V8_FIELD(bytecode, constants->walker.bytecode_start), bytes,
			size))
		return -1;

	struct reader lengths = reader_of(table.data, table.size),
		      bytecodes = reader_of(bytes, size);
	uint64_t end = reader_uleb(&lengths);

	if (code->offset < end)
		return -1;
	while ((end += reader_uleb(&lengths)) <= code->offset)
		if (lengths.failed || !skip_bytecode(heap, &bytecodes))
			return -1;
	return v8_bytecode_position(heap, bytecode, bytecodes.position);
}

uint64_t v8_code_data(const struct v8_heap *heap, const struct v8_code *code, uint64_t index)
{
	return v8_element(heap, v8_field(heap, code->object, heap->constants.code_data), index);
}

uint64_t v8_code_function(const struct v8_heap *heap, const struct v8_code *code, int32_t literal)
{
	const struct v8_constants *constants = &heap->constants;
	uint64_t object =
		literal < 0 ? v8_code_data(heap, code, constants->data_function)
			    : v8_element(heap, v8_code_data(heap, code, constants->data_literals),
					 literal);

	if (v8_type(heap, object) != constants->walker.function_type)
		object = v8_field(heap, object, WRAPPED_FUNCTION);
	return v8_type(heap, object) == constants->walker.function_type ? object : 0;
}

void v8_code_calls(const struct v8_heap *heap, const struct v8_code *code, struct v8_calls *calls)
{
	const struct v8_constants *constants = &heap->constants;
	AUTO_CLEAR(buffer_clear) struct buffer table = {};
	struct v8_position position = search_positions(
		heap, v8_field(heap, code->object, constants->code_positions), code->offset);

	if (position.inlining >= 0)
		v8_read_bytes(heap, v8_code_data(heap, code, constants->data_inlinings), &table);
	for (calls->count = 0; position.inlining >= 0;) {
		struct reader inlinings = reader_of(table.data, table.size);
		struct inlining inlining;
		uint64_t function;

		reader_seek(&inlinings, position.inlining * sizeof(inlining));
		reader_copy(&inlinings, &inlining, sizeof(inlining));
		function = v8_code_function(heap, code, inlining.literal);
		if (inlinings.failed || !function || calls->count == V8_DEEPEST_INLINING - 1) {
			position.in_source = -1;
			break;
		}
		calls->items[calls->count++] = (struct v8_call){ function, position.in_source };
		position = unpack_position(inlining.call);
	}
	calls->items[calls->count++] =
		(struct v8_call){ v8_code_function(heap, code, -1), position.in_source };
}
