/* Errands that go through a living process. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "helper/opener.h"
#include "process/access.h"
#include "process/maps.h"

#define LARGEST_MAPS (16 * 1024 * 1024UL)
#define COMPARED_BYTES 4096
#define MAX_COMPARED_BYTES (64 * 1024 * 1024ULL)

_Static_assert(LARGEST_MAPS <= LARGEST_ERRAND_REPLY, "the core accepts any maps");

int errand_read_maps(struct opener *opener)
{
	autoclose int fd = access_open_proc(opener->request.process.thread, "maps", O_RDONLY);

	return fd < 0 ? fd : file_read_fd(fd, LARGEST_MAPS, &opener->reply);
}

int errand_open_memory(struct opener *opener)
{
	return access_open_proc(opener->request.process.thread, "mem", O_RDONLY);
}

int errand_read_memory(struct opener *opener)
{
	const struct process_request *request = &opener->request.process;
	struct iovec local = { buffer_extend(&opener->reply, request->size), request->size };
	struct iovec remote = { (void *)request->address, request->size };

	if (!local.iov_base)
		return -ENOMEM;
	if (opener->fd >= 0)
		return file_read_at(opener->fd, local.iov_base, request->size, request->address);

	ssize_t got = process_vm_readv(request->thread, &local, 1, &remote, 1, 0);

	return got < 0 ? -errno : got == (ssize_t)request->size ? 0 : -EFAULT;
}

static int read_link(const char *link, char *to)
{
	ssize_t size = readlink(link, to, PATH_MAX - 1);

	if (size < 0)
		return -errno;
	to[size] = 0;
	maps_trim_deleted(to);
	return 0;
}

/* Replies with where the link leads, or else with `name`, as the thread would spell it. */
static void reply_with_path(struct opener *opener, const char *link, const char *name)
{
	char path[PATH_MAX], root_link[64], root[PATH_MAX];

	if (read_link(link, path) < 0)
		text_copy(path, sizeof(path), name);
	snprintf(root_link, sizeof(root_link), "/proc/%d/root", opener->request.mapping.thread);

	/* The kernel spells a chrooted process's paths from outside its root. */
	const char *inside = read_link(root_link, root) == 0 ? text_after(path, root) : NULL;

	buffer_add_text(&opener->reply, inside && inside[0] == '/' ? inside : path);
}

static int find_in_root_of(pid_t thread, const char *path)
{
	autoclose int root = access_open_root(thread);

	return root < 0 ? root : file_find_in_root(root, path);
}

int errand_find_mapped(struct opener *opener)
{
	const struct mapping_request *request = &opener->request.mapping;
	char link[96];

	snprintf(link, sizeof(link), "/proc/%d/map_files/%llx-%llx", request->thread,
		 request->mapping.start, request->mapping.end);

	int fd = open(link, O_PATH | O_CLOEXEC);

	if (fd < 0 && errno != EPERM)
		return -errno;
	reply_with_path(opener, link, request->mapping.name);
	/* Following the link takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE; reading it does not. */
	return fd >= 0 ? fd : find_in_root_of(request->thread, buffer_text(&opener->reply));
}

int errand_find_by_path(struct opener *opener)
{
	const struct mapping_request *request = &opener->request.mapping;
	autoclose int path_fd = find_in_root_of(request->thread, request->place);
	autoclose int fd =
		path_fd < 0 ? path_fd
			    : opener_open_checked(
				      path_fd, &(struct file_conditions){ .must_be_binary = true });
	char link[32];

	if (fd < 0)
		return fd;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
	reply_with_path(opener, link, request->place);
	return TAKE_FD(path_fd);
}

int errand_compare_with_memory(struct opener *opener)
{
	const struct mapping_request *request = &opener->request.mapping;
	const struct listed_mapping *mapping = &request->mapping;
	uint64_t size = MIN(mapping->end - mapping->start, mapping->key.size - mapping->offset);
	autoclose int file = file_reopen_regular(opener->fd);
	char in_file[COMPARED_BYTES], in_memory[COMPARED_BYTES];
	struct statfs system;

	/* Elsewhere a mismatch means that the process has mapped another file in that place. */
	if (fstatfs(file, &system) < 0 || system.f_type != OVERLAYFS_SUPER_MAGIC)
		return -ESTALE;

	autoclose int memory = access_open_proc(request->thread, "mem", O_RDONLY);

	for (uint64_t done = 0; done < MIN(size, MAX_COMPARED_BYTES); done += COMPARED_BYTES) {
		size_t step = MIN(size - done, COMPARED_BYTES);

		if (file_read_at(file, in_file, step, mapping->offset + done) < 0 ||
		    file_read_at(memory, in_memory, step, mapping->start + done) < 0 ||
		    memcmp(in_file, in_memory, step) != 0)
			return -ESTALE;
	}
	return 0;
}
