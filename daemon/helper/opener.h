/* The opener's errands. It has the core's privileges, so it too parses nothing of a workload's. */
#pragma once

#include "base/buffer.h"
#include "process/errand.h"

struct opener {
	/* Of the errand at hand. */
	union errand_request request;
	int fd;
	struct buffer reply;

	void *mapped; /* from ERRAND_MAP_FILE to ERRAND_PROBE_FILE */
};

/* Each gives 0 or a descriptor, as enum errand_kind says, or a negative errno. */
typedef int errand_handler(struct opener *opener);
errand_handler errand_read_maps, errand_open_memory, errand_read_memory, errand_find_mapped,
	errand_find_by_path, errand_compare_with_memory;
errand_handler errand_pack_path, errand_pack_file, errand_fetch_code, errand_find_by_name,
	errand_describe_file, errand_map_file, errand_probe_file;

/* Opens it for reading, if it is a regular file that meets the conditions. */
int opener_open_checked(int path_fd, const struct file_conditions *conditions);
