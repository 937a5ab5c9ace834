/* The valid spelling that is nearest to a wrong one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define NEAREST_LONGEST 96

/* Set `typed`, offer every valid spelling, and read `best`. */
struct nearest {
	const char *typed;
	char best[NEAREST_LONGEST];
	size_t distance;
};

void nearest_offer(struct nearest *nearest, const char *candidate);
/* Whether `best` is so near that the difference is surely a slip. */
bool nearest_is_slip(const struct nearest *nearest);
