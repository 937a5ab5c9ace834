#include "process/access.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/text.h"
#include "process/family.h"

int access_open_proc(pid_t pid, const char *name, int flags)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);

	int fd = open(path, flags | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int access_open_root(pid_t pid)
{
	return access_open_proc(pid, "root", O_PATH);
}

static int ask(struct guard *guard, enum errand_kind kind, pid_t pid,
	       const struct process_request *request, int fd, struct buffer *reply)
{
	struct errand errand = { kind, SUBJECT_PROCESS(pid), fd, request, sizeof(*request) };

	return guard_run(guard, &errand, reply);
}

int access_read_maps(struct guard *guard, struct access_target target, struct buffer *text)
{
	return ask(guard, ERRAND_READ_MAPS, target.pid, &(struct process_request){ target.thread },
		   -1, text);
}

/*
 * Without CAP_SYS_PTRACE, Yama admits only a process's ancestors, and the opener is none. Its
 * refusal came after the only lock that this waits for.
 */
static int open_memory_as_ancestor(pid_t pid)
{
	return access_open_proc(pid, "mem", O_RDONLY);
}

int access_open_memory(struct guard *guard, struct access_target target, uint64_t start_ns)
{
	autoclose int fd = ask(guard, ERRAND_OPEN_MEMORY, target.pid,
			       &(struct process_request){ target.thread }, -1, NULL);
	struct process_stat stat;

	if (fd == -EACCES)
		fd = open_memory_as_ancestor(target.thread);
	if (fd >= 0 && start_ns &&
	    (process_read_stat(process_of_thread(target.thread), &stat) < 0 ||
	     stat.start_ticks != start_ns / (SECOND_NS / sysconf(_SC_CLK_TCK))))
		return -ESRCH;
	return TAKE_FD(fd);
}

int access_read_memory(struct guard *guard, struct access_target target, uint64_t address,
		       size_t size, struct buffer *bytes)
{
	struct process_request request = { target.thread, address, size };
	int r = ask(guard, ERRAND_READ_MEMORY, target.pid, &request, -1, bytes);
	autoclose int memory = r == -EPERM ? open_memory_as_ancestor(target.thread) : -1;

	return memory < 0 ? r : ask(guard, ERRAND_READ_MEMORY, target.pid, &request, memory, bytes);
}

int access_pack_file(struct guard *guard, const struct wanted_file *wanted)
{
	struct path_request request = { wanted->conditions };
	struct errand errand = { ERRAND_PACK_PATH, wanted->subject, wanted->root_fd, &request,
				 sizeof(request) };

	if (wanted->root_fd < 0)
		return -ENOENT;
	text_copy(request.path, sizeof(request.path), wanted->path);
	return guard_run(guard, &errand, NULL);
}
