/* The three formats of CPython's line tables. */
#include "base/reader.h"
#include "runtime/python/reader.h"

#define NO_LINE_3_10 (-128)

enum location_form {
	FORM_ONE_LINE = 10, /* and the two after it: the line advances by 0, 1 or 2 */
	FORM_NO_COLUMNS = 13,
	FORM_LONG = 14,
	FORM_NONE = 15,
};

/* Pairs: the distance to the next line's first instruction, and the change of line there. */
static uint32_t find_in_3_9(struct reader *table, uint32_t line, uint32_t position)
{
	for (uint64_t start = 0; reader_left(table) >= 2;) {
		start += reader_u8(table);
		if (start > position)
			break;
		line += (int8_t)reader_u8(table);
	}
	return line;
}

/* Pairs: the size of a run of instructions, and the change of line at its start. */
static uint32_t find_in_3_10(struct reader *table, uint32_t line, uint32_t position)
{
	for (uint64_t end = 0; end <= position && reader_left(table) >= 2;) {
		int8_t change;

		end += reader_u8(table);
		change = (int8_t)reader_u8(table);
		if (change != NO_LINE_3_10)
			line += change;
	}
	return line;
}

/* Six bits to a byte, with the sign in the lowest. */
static uint32_t read_change(struct reader *table)
{
	uint32_t value = 0;

	for (unsigned shift = 0; shift < 32; shift += 6) {
		uint8_t byte = reader_u8(table);

		value |= (uint32_t)(byte & 63) << shift;
		if (!(byte & 64))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only an entry's first byte has the top bit, so the columns need no decoding. */
static uint32_t find_in_locations(struct reader *table, uint32_t line, uint32_t position)
{
	for (uint64_t end = 0; end <= position && reader_left(table);) {
		uint8_t byte = reader_u8(table);
		unsigned form = byte >> 3 & 15;

		if (!(byte & 0x80))
			continue;
		end += 2 * ((byte & 7) + 1UL);
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += read_change(table);
		else if (form >= FORM_ONE_LINE && form != FORM_NONE)
			line += form - FORM_ONE_LINE;
	}
	return line;
}

uint32_t python_find_line(uint32_t minor, const struct script_function *function, uint32_t position)
{
	struct reader table = reader_of(function->lines.data, function->lines.size);

	if (position == PYTHON_POSITION_MASK)
		return function->first_line;
	if (minor >= 11)
		return find_in_locations(&table, function->first_line, position);
	return (minor == 10 ? find_in_3_10 : find_in_3_9)(&table, function->first_line, position);
}
