/* Reaches into a live process, through the guard. `pid` may be any of its threads. */
#pragma once

#include "process/guard.h"

int access_read_maps(struct guard *guard, pid_t pid, struct buffer *text);
/* Its memory for reading; -ESRCH unless it is still the process that started at `start_ns`. */
int access_open_memory(struct guard *guard, pid_t pid, uint64_t start_ns);
int access_read_memory(struct guard *guard, pid_t pid, uint64_t address, size_t size,
		       struct buffer *bytes);
/* Its root directory, as an O_PATH descriptor. */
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
