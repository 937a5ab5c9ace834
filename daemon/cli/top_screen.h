/* Runs `top` on the terminal, over any source of profiles. */
#pragma once

#include "base/problem.h"
#include "profile/profile.h"

struct top_feed {
	/*
	 * Waits about a second and gives that time's CPU profile. It is called on another thread.
	 * -ESRCH means that nothing is left to sample: the last figures then stay on the screen.
	 */
	int (*next)(void *context, struct profile **out, struct problem *problem);
	void *context;
};

/*
 * Needs a terminal on stdin and stdout. Returns when the user quits or the feed fails. `selection`
 * says what is sampled, in words.
 */
int top_run(const struct top_feed *feed, const char *selection, struct problem *problem);
