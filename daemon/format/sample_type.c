#include "format/sample_type.h"

#include <ctype.h>

#include "base/array.h"
#include "base/text.h"

static const struct {
	const char *event, *count, *value, *period;
} usual[] = {
	{ EVENT_CPU, "samples", "cpu", "cpu" },
	{ "off-cpu", "waits", "off_cpu", "off_cpu" },
	{ "wall", "wall_samples", "wall", "wall" },
	{ "alloc", "alloc_objects", "alloc_space", "space" },
	{ "heap", "inuse_objects", "inuse_space", "space" },
	{ "mmap", "mmap_calls", "mmap_space", "space" },
	{ "mmap-live", "mapped_regions", "mapped_space", "space" },
	{ "mprotect", "mprotect_calls", "mprotect_space", "space" },
};

const char *unit_name(enum event_unit unit)
{
	static const char *const names[] = {
		[UNIT_COUNT] = "count",
		[UNIT_NANOSECONDS] = "nanoseconds",
		[UNIT_BYTES] = "bytes",
	};

	return names[unit];
}

void sample_type_usual(const char *event, struct sample_type *type)
{
	const char *count = "", *value = event, *period = event;

	for (size_t i = 0; i < ARRAY_SIZE(usual); i++) {
		if (text_equal(usual[i].event, event)) {
			count = usual[i].count;
			value = usual[i].value;
			period = usual[i].period;
		}
	}
	text_copy(type->count, sizeof(type->count), count);
	text_copy(type->value, sizeof(type->value), value);
	text_copy(type->period, sizeof(type->period), period);
	type->unit = unit_name(event_meaning(event).unit);
	/* A long name may have been cut within a character. */
	if (!text_is_utf8(type->value, strlen(type->value))) {
		make_identifier(type->value);
		make_identifier(type->period);
	}
}

void sample_type_plain(const char *event, struct sample_type *type)
{
	sample_type_usual(event, type);
	make_identifier(type->value);
	make_identifier(type->period);
}

const char *event_of_value_type(const char *type)
{
	for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
		if (text_equal(usual[i].value, type))
			return usual[i].event;
	return NULL;
}

void make_identifier(char *text)
{
	for (; *text; text++)
		if (!isascii(*text) || !isalnum((unsigned char)*text))
			*text = '_';
}
