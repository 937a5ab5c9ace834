#include "inspector/frame_names.h"

#include "base/reader.h"

static void add_text(struct buffer *lines, const char *text)
{
	if (text)
		buffer_add(lines, text, strnlen(text, FRAME_NAMES_LONGEST_TEXT));
	buffer_add_byte(lines, 0);
}

static void drop_last(struct frame_names *names)
{
	struct reader reader = reader_of(names->lines.data, names->lines.size);

	names->count--;
	for (unsigned i = 0; i < names->count; i++) {
		reader_u32(&reader);
		reader_text(&reader);
		reader_text(&reader);
	}
	buffer_truncate(&names->lines, reader.position);
}

void frame_names_add(struct frame_names *names, const char *function, const char *file,
		     uint32_t line)
{
	if (names->count == FRAME_NAMES_MAX_LINES)
		drop_last(names);
	buffer_add(&names->lines, &line, sizeof(line));
	add_text(&names->lines, function);
	add_text(&names->lines, file);
	names->count++;
}

void frame_names_reset(struct frame_names *names)
{
	buffer_truncate(&names->lines, 0);
	*names = (struct frame_names){ .lines = names->lines };
}

void frame_names_clear(struct frame_names *names)
{
	buffer_clear(&names->lines);
	*names = (struct frame_names){};
}
