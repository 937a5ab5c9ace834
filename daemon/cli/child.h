/* The command of `record`, held before its exec until sampling has begun. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/problem.h"

#define EXIT_NOT_RUNNABLE 126
#define EXIT_NOT_FOUND 127
#define STATUS_OF_SIGNAL 128 /* plus its number */

/* Starts as zero. */
struct child {
	pid_t pid;
	char *path;
	int gate; /* while it is held */
	bool held, ended;
	int status; /* once it has ended, as a shell gives it */
};

/* Call before any thread starts, and before signals are blocked or ignored. */
int child_hold(struct child *child, char *const *arguments, struct problem *problem);
int child_release(struct child *child, struct problem *problem);
/* Whether it ends within that time. */
bool child_wait(struct child *child, uint64_t timeout_ns);
/* A child that is still held never runs. */
void child_clear(struct child *child);
