/* Reaches into a live process, through the guard. */
#pragma once

#include "process/guard.h"

/* Its first thread may have ended, and then only another leads to its memory. */
struct access_target {
	pid_t pid, thread;
};

int access_read_maps(struct guard *guard, struct access_target target, struct buffer *text);
/* Its memory for reading; -ESRCH unless it is still the process that started at `start_ns`. */
int access_open_memory(struct guard *guard, struct access_target target, uint64_t start_ns);
int access_read_memory(struct guard *guard, struct access_target target, uint64_t address,
		       size_t size, struct buffer *bytes);
/* A thread's root directory, as an O_PATH descriptor. */
int access_open_root(pid_t pid);
/* A file of /proc/PID, without the guard. */
int access_open_proc(pid_t pid, const char *name, int flags);

struct wanted_file {
	int root_fd;
	const char *path;
	uint64_t subject;
	struct file_conditions conditions;
};

/* A regular file inside a root, in a parcel for the inspector. */
int access_pack_file(struct guard *guard, const struct wanted_file *wanted);
