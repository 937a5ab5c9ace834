#include "runtime/v8/heap.h"

#include <sys/param.h>

#include "base/text.h"

#define ARRAY_ELEMENTS 16
#define WEAK_BIT 2ULL

#define FIRST_NON_STRING_TYPE 0x80
#define STRING_FORM_MASK 0x7
#define STRING_ONE_BYTE 0x8
#define STRING_UNCACHED 0x10
#define STRING_LENGTH 12
#define STRING_FIRST_FIELD 16
#define STRING_SECOND_FIELD 24
#define RESOURCE_DATA 8

#define DEEPEST_ROPE 32
#define LONGEST_TEXT 1024

enum string_form {
	STRING_SEQUENTIAL = 0,
	STRING_ROPE = 1,
	STRING_EXTERNAL = 2,
	STRING_SLICE = 3,
	STRING_ALIAS = 5,
};

uint64_t v8_field(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return V8_IS_OBJECT(object) ? memory_u64(heap->memory, V8_FIELD(object, offset)) : 0;
}

int v8_type(const struct v8_heap *heap, uint64_t object)
{
	uint64_t map = v8_field(heap, object, 0);
	uint16_t type;

	if (!V8_IS_OBJECT(map) ||
	    memory_read(heap->memory, V8_FIELD(map, V8_MAP_TYPE), &type, sizeof(type)))
		return -1;
	return type;
}

static uint32_t array_length(const struct v8_heap *heap, uint64_t array)
{
	uint64_t length = v8_field(heap, array, V8_ARRAY_LENGTH);

	return V8_IS_INTEGER(length) ? V8_INTEGER(length) : 0;
}

uint64_t v8_element(const struct v8_heap *heap, uint64_t array, uint64_t index)
{
	if (index >= array_length(heap, array))
		return 0;
	return v8_field(heap, array, ARRAY_ELEMENTS + 8 * index) & ~WEAK_BIT;
}

bool v8_read_bytes(const struct v8_heap *heap, uint64_t array, struct buffer *out)
{
	uint32_t size = array_length(heap, array);

	buffer_truncate(out, 0);
	return size && size <= V8_LARGEST_TABLE &&
	       memory_append(heap->memory, V8_FIELD(array, ARRAY_ELEMENTS), size, out);
}

uint32_t v8_string_length(const struct v8_heap *heap, uint64_t string)
{
	int type = v8_type(heap, string);

	if (type < 0 || type >= FIRST_NON_STRING_TYPE)
		return 0;
	return memory_u32(heap->memory, V8_FIELD(string, STRING_LENGTH));
}

static bool read_units(const struct v8_heap *heap, int type, uint64_t data, uint64_t start,
		       uint32_t count, uint16_t *units)
{
	const uint8_t *bytes = (const uint8_t *)units;

	if (!(type & STRING_ONE_BYTE))
		return !memory_read(heap->memory, data + 2 * start, units, 2 * (size_t)count);
	if (memory_read(heap->memory, data + start, units, count))
		return false;
	while (count--)
		units[count] = bytes[count];
	return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it. */
static bool read_part(const struct v8_heap *heap, uint64_t string, uint64_t start, uint32_t count,
		      uint16_t *units, unsigned depth)
{
	int type = v8_type(heap, string);
	uint64_t first = v8_field(heap, string, STRING_FIRST_FIELD);
	uint64_t second = v8_field(heap, string, STRING_SECOND_FIELD);
	uint32_t length, part;

	if (!count)
		return true;
	if (!depth-- || start + count > v8_string_length(heap, string))
		return false;
	switch (type & STRING_FORM_MASK) {
	case STRING_SEQUENTIAL:
		return read_units(heap, type, V8_FIELD(string, STRING_FIRST_FIELD), start, count,
				  units);
	case STRING_EXTERNAL:
		if (type & STRING_UNCACHED)
			second = memory_u64(heap->memory, first + RESOURCE_DATA);
		return read_units(heap, type, second, start, count, units);
	case STRING_SLICE:
		return read_part(heap, first, start + (uint32_t)V8_INTEGER(second), count, units,
				 depth);
	case STRING_ALIAS:
		return read_part(heap, first, start, count, units, depth);
	case STRING_ROPE:
		length = v8_string_length(heap, first);
		part = start < length ? MIN(count, length - start) : 0;
		return read_part(heap, first, start, part, units, depth) &&
		       read_part(heap, second, start + part - length, count - part, units + part,
				 depth);
	default:
		return false;
	}
}

bool v8_string_read(const struct v8_heap *heap, uint64_t string, uint32_t start, uint32_t count,
		    uint16_t *units)
{
	return read_part(heap, string, start, count, units, DEEPEST_ROPE);
}

bool v8_string_text(const struct v8_heap *heap, uint64_t string, struct buffer *out)
{
	uint16_t units[LONGEST_TEXT];
	uint32_t length = v8_string_length(heap, string);

	length = MIN(length, LONGEST_TEXT);
	if (!length || !v8_string_read(heap, string, 0, length, units))
		return false;
	text_add_utf16(out, units, length);
	return true;
}
