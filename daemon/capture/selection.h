/* The map by which a recording's samplers know whom to sample. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/problem.h"

/* An empty map, or a negative errno. */
int selection_create(bool by_process, size_t cgroup_count, struct problem *problem);
/*
 * Adds processes and the descendants that they have now. Later ones are added in the kernel, so the
 * fork hook is attached first.
 */
int selection_add_processes(int selection_fd, const pid_t *pids, size_t count, bool after_exec,
			    struct problem *problem);
int selection_add_cgroup(int selection_fd, const char *path, struct problem *problem);
