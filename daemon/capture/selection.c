#include "capture/selection.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "process/family.h"
#include "tables.h"

#define MAX_SELECTED_PROCESSES 16384

int selection_create(bool by_process, size_t cgroup_count, struct problem *problem)
{
	int fd = bpf_map_create(BPF_MAP_TYPE_HASH, "selected", sizeof(uint64_t), sizeof(uint32_t),
				(by_process ? MAX_SELECTED_PROCESSES : 1) + cgroup_count, NULL);

	return fd < 0 ? problem_refused(problem, PROBLEM_BPF_LOAD, fd, "cannot create a BPF map")
		      : fd;
}

static int add(int selection_fd, uint64_t key, uint32_t value, struct problem *problem)
{
	int r = bpf_map_update_elem(selection_fd, &key, &value, BPF_ANY);

	if (r == -E2BIG)
		return problem_set(
			problem, r,
			"more than %d processes are selected; select their cgroup instead",
			MAX_SELECTED_PROCESSES);
	return r < 0 ? problem_set(problem, r, "cannot select what to sample: %m") : 0;
}

int selection_add_processes(int selection_fd, const pid_t *pids, size_t count, bool after_exec,
			    struct problem *problem)
{
	AUTO_CLEAR(pid_list_clear) struct pid_list family = {};
	int r;

	for (size_t i = 0; i < count; i++) {
		pid_t pid = process_of_thread(pids[i]);

		if (pid < 0)
			return problem_set(problem, -ESRCH,
					   "there is no process %d; give its PID as this PID "
					   "namespace numbers it",
					   pids[i]);
		if ((r = pid_list_add(&family, pid)) < 0 ||
		    (r = add(selection_fd, SELECTED_PID | pid, after_exec, problem)) < 0)
			return r;
	}
	if (after_exec)
		return 0;
	if ((r = pid_list_add_descendants(&family)) < 0)
		return problem_set(problem, r, "cannot list the processes in /proc: %m");
	for (size_t i = count; i < family.count && r == 0; i++)
		r = add(selection_fd, SELECTED_PID | family.pids[i], false, problem);
	return r;
}

int selection_add_cgroup(int selection_fd, const char *path, struct problem *problem)
{
	autoclose int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs system;
	struct stat status;

	if (fd < 0 || fstatfs(fd, &system) < 0 || fstat(fd, &status) < 0)
		return problem_set(problem, -errno,
				   "cannot open the cgroup %s: %m; give a directory of the cgroup "
				   "v2 file system, such as /sys/fs/cgroup/system.slice",
				   path);
	if (system.f_type != CGROUP2_SUPER_MAGIC)
		return problem_set(problem, -EINVAL,
				   "%s is not a cgroup v2 directory; `findmnt -t cgroup2` shows "
				   "where they are",
				   path);
	/* On 64-bit kernels a cgroup's ID is its directory's inode number. */
	return add(selection_fd, SELECTED_CGROUP | status.st_ino, 0, problem);
}
