/*
 * Runs what can block for ever (a path on a dead server, a process's locked memory) on a thread
 * that is left behind when it is late. One caller at a time.
 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/cleanup.h"

struct guard;

struct guarded_call {
	/* It may outlive its caller, so it uses nothing but its copy of the request. */
	int (*function)(const void *request, struct buffer *reply);
	const void *request;
	size_t request_size;
	bool gives_fd; /* so that a late result is closed */
	/* What the call depends on. While an earlier call about it hangs, later ones fail at once.
	 */
	uint64_t subject;
};

#define SUBJECT_PROCESS(pid) ((uint64_t)(uint32_t)(pid))
#define SUBJECT_ROOT(root_fd) (2ULL << 32 | (uint32_t)(root_fd))
#define SUBJECT_DEVICE(device) (1ULL << 32 | (device))

int guard_new(struct guard **out);
void guard_free(struct guard *guard);
DEFINE_CLEANUP(struct guard, guard_free)
/* The function's result, or -ETIMEDOUT. `reply` is replaced, and may be NULL. */
int guard_run(struct guard *guard, const struct guarded_call *call, struct buffer *reply);
/* Closing a file can wait for its server too. */
void guard_close(struct guard *guard, int fd);
/* Shortens every later wait; soon after, calls give -ECANCELED. Safe from any thread. */
void guard_hurry(struct guard *guard);
uint64_t guard_timeouts(const struct guard *guard);
