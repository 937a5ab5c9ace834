/* Gets hold of the very file that a process runs, wherever its path now leads. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "capture/kernel_tables.h"
#include "process/guard.h"
#include "record.h"

/* The descriptor is O_PATH, since closing any other kind can wait for a file server. */
struct opened_file {
	int path_fd;
	struct file_key key;
	char path[PATH_MAX]; /* inside the process's root */
};

/* Through a living thread. A mapping with an empty key takes that of whatever is mapped. */
int opening_by_mapping(struct guard *guard, struct kernel_tables *tables, pid_t thread,
		       const struct listed_mapping *mapping, struct opened_file *file);
/* Tries the mapping's name in each of these directories of the host, which are joined by NULs. */
int opening_by_name(struct guard *guard, struct kernel_tables *tables,
		    const struct buffer *directories, const struct listed_mapping *mapping,
		    struct opened_file *file);
/* A binary inside a thread's root, which it need not have mapped. */
int opening_by_path(struct guard *guard, struct kernel_tables *tables, pid_t thread,
		    const char *path, struct opened_file *file);
/* The file in a parcel, for the inspector. */
int opening_pack(struct guard *guard, int path_fd, uint32_t device);
/* Has the code at these offsets read, so that whoever needs it next waits for no server. */
int opening_fetch_code(struct guard *guard, int path_fd, uint32_t device, const uint64_t *offsets,
		       size_t count);
