/*
 * The core's end of the opener: a child that does whatever can block for ever (a path on a dead
 * server, a process's locked memory), and is left behind when it is late. A thread would not do:
 * while a FUSE server holds its request, its process cannot exit. One caller at a time.
 */
#pragma once

#include "base/buffer.h"
#include "base/cleanup.h"
#include "process/errand.h"

struct guard;

struct errand {
	enum errand_kind kind;
	/* What it depends on. While an earlier errand about that hangs, later ones fail at once. */
	uint64_t subject;
	int fd; /* sent along, or -1 */
	const void *request;
	size_t request_size;
};

#define SUBJECT_PROCESS(pid) ((uint64_t)(uint32_t)(pid))
#define SUBJECT_ROOT(root_fd) (2ULL << 32 | (uint32_t)(root_fd))
#define SUBJECT_DEVICE(device) (1ULL << 32 | (device))

int guard_new(struct guard **out);
void guard_free(struct guard *guard);
/* The errand's descriptor, 0 or error; or -ETIMEDOUT. `reply` is replaced, and may be NULL. */
int guard_run(struct guard *guard, const struct errand *errand, struct buffer *reply);
/* Shortens every later wait; soon after, errands give -ECANCELED. Safe from any thread. */
void guard_hurry(struct guard *guard);

uint64_t guard_timeouts(const struct guard *guard);
/* Of all of its openers together. */
uint64_t guard_cpu_ns(const struct guard *guard);
uint64_t guard_private_bytes(const struct guard *guard);
