/* Profiles of a selection: sampled here or, for want of privileges, by the daemon. */
#pragma once

#include "agent/status.h"

struct feed;

struct feed_options {
	pid_t held;          /* a child that waits before its exec, or 0 */
	const char *command; /* the path of what it will run */
	bool live;           /* for feed_next(); otherwise for feed_finish() */
};

/* Sampling has begun when it returns. The settings outlive it. -EINVAL means bad usage. */
int feed_open(const struct settings *settings, const struct feed_options *options,
	      struct feed **out, struct problem *problem);
void feed_close(struct feed *feed);
DEFINE_CLEANUP(struct feed, feed_close)

/* Waits a second, and gives that second's samples. */
int feed_next(struct feed *feed, struct profile **out, struct problem *problem);
/* Ends the sampling, and gives all of it. */
int feed_finish(struct feed *feed, struct profile **out, struct problem *problem);
/* Becomes readable when the daemon ends the recording by itself; -1 when there is no daemon. */
int feed_descriptor(const struct feed *feed);
/* A new reference. From the daemon there is none before feed_finish(). */
json_t *feed_status(struct feed *feed);
