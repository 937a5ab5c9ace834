#include "base/text.h"

#include <stdint.h>

#define REPLACEMENT "\xef\xbf\xbd"

/* The length of the valid character at the start, or 0. */
static size_t decode(const uint8_t *bytes, size_t size, uint32_t *code)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };

	*code = bytes[0];
	if (bytes[0] < 0x80)
		return bytes[0] ? 1 : 0;

	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;

	if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
		return 0;
	*code &= 0x7f >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3f);
	}
	if (*code < smallest[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code <= 0x9f) ||
	       (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/* How many bytes at the start can stay as they are. */
static size_t good_prefix(const char *text, size_t size, bool printable, size_t *bad_length)
{
	size_t position = 0;

	*bad_length = 0;
	while (position < size) {
		uint32_t code;
		size_t length = decode((const uint8_t *)text + position, size - position, &code);

		if (!length || (printable && is_control(code))) {
			*bad_length = length ? length : 1;
			break;
		}
		position += length;
	}
	return position;
}

static void add_checked(struct buffer *out, const char *text, size_t size, bool printable)
{
	while (size) {
		size_t bad, good = good_prefix(text, size, printable, &bad);

		buffer_add(out, text, good);
		if (bad)
			buffer_add_text(out, REPLACEMENT);
		text += good + bad;
		size -= good + bad;
	}
}

bool text_is_utf8(const char *text, size_t size)
{
	size_t ascii = 0, bad;

	while (ascii < size && (int8_t)text[ascii] > 0)
		ascii++;
	return good_prefix(text + ascii, size - ascii, false, &bad) == size - ascii;
}

void text_add_repaired(struct buffer *out, const char *text, size_t size)
{
	add_checked(out, text, size, false);
}

void text_add_printable(struct buffer *out, const char *text, size_t size)
{
	add_checked(out, text, size, true);
}

void text_copy(char *to, size_t capacity, const char *text)
{
	size_t length = strnlen(text, capacity - 1);

	memmove(to, text, length);
	to[length] = 0;
}

void text_add_code_point(struct buffer *out, uint32_t point)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	unsigned more;

	if (!point || point > 0x10ffff || (point >= 0xd800 && point < 0xe000))
		point = 0xfffd;
	more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
	buffer_add_byte(out, leads[more] | point >> 6 * more);
	while (more--)
		buffer_add_byte(out, 0x80 | (point >> 6 * more & 63));
}

void text_add_utf16(struct buffer *out, const uint16_t *units, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t point = units[i];

		if ((point & 0xfc00) == 0xd800 && i + 1 < count &&
		    (units[i + 1] & 0xfc00) == 0xdc00)
			point = 0x10000 + ((point & 0x3ff) << 10 | (units[++i] & 0x3ff));
		text_add_code_point(out, point);
	}
}
