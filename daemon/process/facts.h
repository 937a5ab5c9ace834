/* What the kernel said of a process when it was sampled; it may be long gone. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct process_facts {
	pid_t pid;              /* in the daemon's PID namespace */
	uint64_t start_ns;      /* since boot */
	const char *name;       /* its main thread's */
	const char *executable; /* the file's name without its directory; "" for a kernel thread */
	/*
	 * From the hierarchy's true root, whatever the daemon's cgroup namespace: the v2 path or,
	 * where that is "/", a v1 controller's. Very deep paths keep their last parts.
	 */
	const char *cgroup;
};
