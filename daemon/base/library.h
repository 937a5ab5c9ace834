/*
 * A shared library that is loaded on first need. Linking one costs every hostprof process, the
 * inspector too, the time and the memory to relocate it and all that it depends on.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/problem.h"

struct library {
	const char *file;
	const char *purpose, *package; /* for the message when it is missing */
	const struct library_function {
		const char *name; /* NULL ends the list */
		void *pointer;    /* to the function pointer that is set */
	} *functions;
	bool loaded;
};

/* Safe to repeat, and from any thread. The library stays until the exit. */
int library_load(struct library *library, struct problem *problem);
