/* What an event's values mean. */
#pragma once

#include <stdbool.h>

#define EVENT_CPU "cpu"

enum event_unit {
	UNIT_COUNT,
	UNIT_NANOSECONDS,
	UNIT_BYTES,
};

struct event_meaning {
	const char *name;
	enum event_unit unit;
	/* What is held at the profile's end rather than what happened in it: never summed over
	 * time. */
	bool live;
};

/* Any other name counts occurrences. */
struct event_meaning event_meaning(const char *name);
