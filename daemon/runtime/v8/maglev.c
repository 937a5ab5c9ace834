#include "runtime/v8/maglev.h"

#include <sys/param.h>

#include "arch.h"
#include "base/array.h"
#include "base/cleanup.h"
#include "base/reader.h"
#include "runtime/v8/function.h"

#define OLDEST_VERSION V8_VERSION(13, 6)
#define SEARCH_BYTES 512 /* to each side of the place */
#define MAX_POINTS 16384
#define MAX_OPERATIONS 65536

/* In the deoptimisation data. Each point has a bytecode offset, a translation and an exit. */
#define DATA_TRANSLATIONS 0
#define DATA_POINTS_AFTER_INLININGS 4
#define POINT_WORDS 3
#define POINT_TRANSLATION 1
#define POINT_EXIT 2

#define OPERATION_LAST_INTERPRETED_FRAME 1
#define OPERATION_LAST_JAVASCRIPT_FRAME 3
#define OPERATION_BEGIN 14
#define OPERATION_BEGIN_WITH_FEEDBACK 15
#define OPERATION_REPEAT 44 /* larger numbers are the same, with the count inside */

static const uint8_t operand_counts[OPERATION_REPEAT + 1] = {
	6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3, 3, 1, 1, 1, 0, 1, 1, 1,
	1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1,
};

struct operation {
	unsigned kind;
	uint32_t operands[6];
};

/* What follows a code object's instructions. */
struct safepoints_header {
	uint32_t stack_slots, count, widths, tagged_slots;
};

struct nearest {
	int64_t point; /* negative until there is one */
	uint64_t distance;
};

static void offer_point(struct nearest *nearest, const struct v8_code *code, int64_t point,
			int64_t last_byte)
{
	uint64_t distance = llabs(last_byte - code->offset);

	if (point >= 0 && distance < nearest->distance)
		*nearest = (struct nearest){ point, distance };
}

static uint64_t read_number(struct reader *reader, unsigned width)
{
	uint64_t value = 0;

	reader_copy(reader, &value, width);
	return value;
}

static void offer_calls(const struct v8_heap *heap, const struct v8_code *code,
			struct nearest *nearest)
{
	struct safepoints_header header;

	if (memory_read(heap->memory, code->start + code->size, &header, sizeof(header)) ||
	    !(header.widths & 1) || header.count > MAX_POINTS)
		return;

	unsigned mask_width = header.widths >> 1 & 7, pc_width = header.widths >> 4 & 7;
	unsigned point_width = header.widths >> 7 & 7, rest = pc_width + 1 + mask_width;
	size_t size = (size_t)header.count * (pc_width + point_width + rest);
	autofree uint8_t *table = malloc(size + 1);

	if (!table ||
	    memory_read(heap->memory, code->start + code->size + sizeof(header), table, size))
		return;
	for (struct reader entries = reader_of(table, size); reader_left(&entries);) {
		int64_t after_call = (int64_t)read_number(&entries, pc_width);

		offer_point(nearest, code, (int64_t)read_number(&entries, point_width) - 1,
			    after_call - 1);
		reader_bytes(&entries, rest);
	}
}

/* 0 past the last point. */
static int32_t point_field(const struct v8_heap *heap, const struct v8_code *code, int64_t point,
			   unsigned field)
{
	uint64_t first = heap->constants.data_inlinings + DATA_POINTS_AFTER_INLININGS;

	return V8_INTEGER(v8_code_data(heap, code, first + point * POINT_WORDS + field));
}

/* The target, from `bytes`, of a conditional jump that ends just before them; else 0. */
static int64_t jump_ending_at(const uint8_t *bytes)
{
	int32_t word;

	memcpy(&word, bytes - sizeof(word), sizeof(word));
#ifdef ARCH_X86
	return bytes[-6] == 0x0f && (bytes[-5] & 0xf0) == 0x80 ? word : 0;
#else
	return (word & 0xff000010) == 0x54000000 ? (word >> 5 & 0x7ffff) * 4 - 4 : 0;
#endif
}

/* A check jumps to its point's exit. The exits of checks come first, and are all of one size. */
static void offer_checks(const struct v8_heap *heap, const struct v8_code *code,
			 struct nearest *nearest)
{
	int64_t first_exit = point_field(heap, code, 0, POINT_EXIT);
	int64_t exit_size = point_field(heap, code, 1, POINT_EXIT) - first_exit;
	uint32_t start = code->offset - MIN(code->offset, SEARCH_BYTES);
	uint8_t bytes[2 * SEARCH_BYTES];
	size_t size = MIN(sizeof(bytes), code->size - start);

	if (!first_exit || memory_read(heap->memory, code->start + start, bytes, size))
		return;
	for (size_t end = 6; end <= size; end++) {
		int64_t after = (int64_t)(start + end), jump = jump_ending_at(bytes + end);
		int64_t point = exit_size > 0 ? (after + jump - first_exit) / exit_size : 0;

		if (jump && after + jump >= first_exit &&
		    point_field(heap, code, point, POINT_EXIT) == after + jump)
			offer_point(nearest, code, point, after - 1);
	}
}

static struct operation read_operation(struct reader *reader)
{
	struct operation operation = { .kind = reader_u8(reader) };

	if (operation.kind > OPERATION_REPEAT)
		return (struct operation){ OPERATION_REPEAT,
					   { operation.kind - OPERATION_REPEAT - 1 } };
	for (unsigned i = 0; i < operand_counts[operation.kind]; i++)
		operation.operands[i] = reader_uleb(reader);
	return operation;
}

/* The sign is the lowest bit. */
static int32_t signed_operand(const struct operation *operation, unsigned index)
{
	int32_t size = (int32_t)(operation->operands[index] >> 1);

	return operation->operands[index] & 1 ? -size : size;
}

/* Frames come outermost first. */
static bool add_frame(const struct v8_heap *heap, const struct v8_code *code,
		      const struct operation *frame, struct v8_calls *calls)
{
	int32_t offset = signed_operand(frame, 0);
	struct v8_call call = { v8_code_function(heap, code, signed_operand(frame, 1)), -1 };

	if (!call.function || calls->count == ARRAY_SIZE(calls->items))
		return false;
	if (offset >= 0)
		call.position = v8_bytecode_position(
			heap, v8_function_bytecode(heap, call.function), offset);
	memmove(calls->items + 1, calls->items, calls->count++ * sizeof(call));
	calls->items[0] = call;
	return true;
}

/* A translation may repeat runs of an earlier one's operations, from the same places in it. */
static bool read_translation(const struct v8_heap *heap, const struct v8_code *code,
			     uint32_t position, struct v8_calls *calls)
{
	AUTO_CLEAR(buffer_clear) struct buffer bytes = {};
	uint32_t repeats = 0;

	if (!v8_read_bytes(heap, v8_code_data(heap, code, DATA_TRANSLATIONS), &bytes))
		return false;

	struct reader own = reader_of(bytes.data, bytes.size), earlier = own;

	reader_seek(&own, position);

	struct operation begin = read_operation(&own);
	int32_t frames = signed_operand(&begin, 2);

	if (begin.kind != OPERATION_BEGIN && begin.kind != OPERATION_BEGIN_WITH_FEEDBACK)
		return false;
	reader_seek(&earlier, position - begin.operands[0]);
	read_operation(&earlier);
	for (int i = 0; frames > 0 && i < MAX_OPERATIONS && !own.failed; i++) {
		struct operation operation = read_operation(&earlier);

		if (!repeats) {
			struct operation written = read_operation(&own);

			if (written.kind == OPERATION_REPEAT)
				repeats = written.operands[0];
			else
				operation = written;
		}
		if (repeats && earlier.failed)
			return false;
		repeats -= repeats > 0;
		frames -= operation.kind <= OPERATION_LAST_JAVASCRIPT_FRAME;
		if (operation.kind <= OPERATION_LAST_INTERPRETED_FRAME &&
		    !add_frame(heap, code, &operation, calls))
			return false;
	}
	return !frames && !own.failed;
}

bool v8_maglev_calls(const struct v8_heap *heap, const struct v8_code *code, struct v8_calls *calls)
{
	struct nearest nearest = { -1, SEARCH_BYTES };

	calls->count = 0;
	if (heap->constants.version < OLDEST_VERSION)
		return false;
	offer_calls(heap, code, &nearest);
	if (nearest.distance)
		offer_checks(heap, code, &nearest);
	return nearest.point >= 0 &&
	       read_translation(heap, code,
				point_field(heap, code, nearest.point, POINT_TRANSLATION), calls) &&
	       calls->count &&
	       calls->items[calls->count - 1].function == v8_code_function(heap, code, -1);
}
