#include "profile/event.h"

#include "base/array.h"
#include "base/text.h"

static const struct event_meaning meanings[] = {
	{ EVENT_CPU, UNIT_NANOSECONDS, false }, { "off-cpu", UNIT_NANOSECONDS, false },
	{ "wall", UNIT_NANOSECONDS, false },    { "alloc", UNIT_BYTES, false },
	{ "heap", UNIT_BYTES, true },           { "mmap", UNIT_BYTES, false },
	{ "mmap-live", UNIT_BYTES, true },      { "mprotect", UNIT_BYTES, false },
};

struct event_meaning event_meaning(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
		if (text_equal(meanings[i].name, name))
			return meanings[i];
	return (struct event_meaning){ name, UNIT_COUNT, false };
}
