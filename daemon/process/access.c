#include "process/access.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "process/family.h"

#define LARGEST_MAPS (16 * 1024 * 1024UL)

struct process_request {
	pid_t pid;
	uint64_t start_ns, address, size;
};

struct file_request {
	struct wanted_file wanted;
	char path[PATH_MAX];
};

static int open_proc(pid_t pid, const char *name, int flags)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);

	int fd = open(path, flags | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static int read_maps(const void *data, struct buffer *reply)
{
	const struct process_request *request = data;
	autoclose int fd = open_proc(request->pid, "maps", O_RDONLY);

	return fd < 0 ? fd : file_read_fd(fd, LARGEST_MAPS, reply);
}

static int open_memory(const void *data, struct buffer *reply)
{
	const struct process_request *request = data;
	autoclose int fd = open_proc(request->pid, "mem", O_RDONLY);
	struct process_stat stat;

	if (fd < 0)
		return fd;
	if (request->start_ns &&
	    (process_read_stat(process_of_thread(request->pid), &stat) < 0 ||
	     stat.start_ticks != request->start_ns / (SECOND_NS / sysconf(_SC_CLK_TCK))))
		return -ESRCH;
	return TAKE_FD(fd);
}

static int read_memory(const void *data, struct buffer *reply)
{
	const struct process_request *request = data;
	struct iovec local = { buffer_extend(reply, request->size), request->size };
	struct iovec remote = { (void *)request->address, request->size };

	if (!local.iov_base)
		return -ENOMEM;

	ssize_t got = process_vm_readv(request->pid, &local, 1, &remote, 1, 0);

	return got < 0 ? -errno : got == (ssize_t)request->size ? 0 : -EFAULT;
}

static int ask(struct guard *guard, int (*function)(const void *, struct buffer *),
	       const struct process_request *request, struct buffer *reply)
{
	struct guarded_call call = { function, request, sizeof(*request), !reply,
				     SUBJECT_PROCESS(process_of_thread(request->pid)) };

	return guard_run(guard, &call, reply);
}

int access_read_maps(struct guard *guard, pid_t pid, struct buffer *text)
{
	return ask(guard, read_maps, &(struct process_request){ .pid = pid }, text);
}

int access_open_memory(struct guard *guard, pid_t pid, uint64_t start_ns)
{
	return ask(guard, open_memory,
		   &(struct process_request){ .pid = pid, .start_ns = start_ns }, NULL);
}

int access_read_memory(struct guard *guard, pid_t pid, uint64_t address, size_t size,
		       struct buffer *bytes)
{
	return ask(guard, read_memory,
		   &(struct process_request){ .pid = pid, .address = address, .size = size },
		   bytes);
}

int access_open_root(pid_t pid)
{
	return open_proc(pid, "root", O_PATH);
}

static bool is_binary(int fd)
{
	char magic[4];

	return file_read_at(fd, magic, sizeof(magic), 0) == 0 &&
	       (!memcmp(magic, "\177ELF", 4) || !memcmp(magic, "MZ", 2) ||
		!memcmp(magic, "BSJB", 4));
}

static int open_file(const void *data, struct buffer *reply)
{
	const struct file_request *request = data;
	const struct wanted_file *wanted = &request->wanted;
	autoclose int fd = file_open_in_root(wanted->root_fd, request->path);
	struct stat status;

	if (fd < 0)
		return fd;
	if (wanted->must_be_binary && !is_binary(fd))
		return -ENOEXEC;
	if (wanted->check_origin &&
	    (fstat(fd, &status) < 0 || (status.st_uid && status.st_uid != wanted->owner) ||
	     (uint64_t)status.st_mtim.tv_sec + 1 < wanted->not_before_ns / SECOND_NS))
		return -EPERM;
	return TAKE_FD(fd);
}

int access_open_file(struct guard *guard, const struct wanted_file *wanted)
{
	struct file_request request = { .wanted = *wanted };
	struct guarded_call call = { open_file, &request, sizeof(request), true, wanted->subject };

	if (wanted->root_fd < 0)
		return -ENOENT;
	text_copy(request.path, sizeof(request.path), wanted->path);
	return guard_run(guard, &call, NULL);
}
