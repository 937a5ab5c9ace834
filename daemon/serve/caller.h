/* Who is at the other end of the socket, as the kernel tells it, and which processes are theirs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/problem.h"

/* Zeroed, it is nobody, and may see nothing. */
struct caller {
	bool known;
	bool host_root; /* uid 0 in the daemon's own PID namespace; also a holder of the token */
	uid_t uid;
	unsigned depth;     /* of its PID namespace, below the daemon's */
	uint64_t namespace; /* that one's inode */
	/* The start of that namespace's init, in clock ticks since boot: inodes are used again. */
	uint64_t birth_ticks;
	uint64_t accepted_ns; /* since boot */
};

/* Call as soon as the connection is accepted. It leaves `birth_ticks` alone. */
void caller_identify(int fd, struct caller *caller);
/* Looks through all processes, unless the caller shares the daemon's namespace. */
int caller_find_birth(struct caller *caller);
/*
 * The daemon's PID for one of the caller's. -ESRCH when the caller sees no such process, -EPERM
 * when it is not theirs.
 */
int caller_resolve(const struct caller *caller, pid_t seen_as, pid_t *pid, struct problem *problem);
