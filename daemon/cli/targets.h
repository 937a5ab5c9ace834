/* The processes of -p, watched for their end. */
#pragma once

#include "config/settings.h"

/* Starts as zero. */
struct targets {
	int fd; /* readable when one more has ended; only while `count` is not 0 */
	int *pidfds;
	size_t count, alive;
};

int targets_open(struct targets *targets, const struct settings *settings, struct problem *problem);
/* False when there is none to watch. */
bool targets_have_ended(struct targets *targets);
void targets_close(struct targets *targets);
