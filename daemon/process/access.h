/* Reaches into a live process, always through the guard. `pid` may be any of its threads. */
#pragma once

#include <sys/types.h>

#include "process/guard.h"

int access_read_maps(struct guard *guard, pid_t pid, struct buffer *text);
/* Its memory for reading; -ESRCH unless it is still the process that started at `start_ns`. */
int access_open_memory(struct guard *guard, pid_t pid, uint64_t start_ns);
int access_read_memory(struct guard *guard, pid_t pid, uint64_t address, size_t size,
		       struct buffer *bytes);
/* Its root directory, as an O_PATH descriptor. */
int access_open_root(pid_t pid);

struct wanted_file {
	int root_fd;
	const char *path;
	uint64_t subject;
	/* If set, the file is refused unless this user or root owns it and it is no older. */
	bool check_origin;
	uid_t owner;
	uint64_t not_before_ns; /* real time */
	bool must_be_binary;    /* ELF, PE or a portable PDB */
};

/* A regular file inside a root, for reading; to be closed through the guard. */
int access_open_file(struct guard *guard, const struct wanted_file *wanted);
