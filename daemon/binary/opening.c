#include "binary/opening.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "process/access.h"
#include "process/family.h"
#include "process/maps.h"

#define COMPARED_BYTES 4096
#define MAX_COMPARED_BYTES (64 * 1024 * 1024ULL)

struct open_request {
	pid_t thread;
	struct listed_mapping mapping;
	int path_fd; /* to compare */
	char directories[PATH_MAX];
};

/* Replies with the address, at which the probe can tell the file's key. */
static int map_for_probe(const void *path_fd, struct buffer *reply)
{
	autoclose int fd = file_reopen_regular(*(const int *)path_fd);
	void **mapped = buffer_extend(reply, sizeof(*mapped));

	if (fd < 0 || !mapped)
		return fd < 0 ? fd : -ENOMEM;
	*mapped = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	return *mapped == MAP_FAILED ? -errno : 0;
}

static int describe_by_status(const void *path_fd, struct buffer *reply)
{
	struct stat status;

	if (fstat(*(const int *)path_fd, &status) < 0)
		return -errno;

	struct file_key key = { status.st_ino, status.st_size,
				status.st_mtim.tv_sec * SECOND_NS + status.st_mtim.tv_nsec,
				status.st_dev };

	buffer_add(reply, &key, sizeof(key));
	return S_ISREG(status.st_mode) && key.size ? buffer_status(reply) : -ENXIO;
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

/* The kernel spells a chrooted process's paths from outside its root. */
static void make_relative_to_root(pid_t thread, char *path)
{
	char link[64], root[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/%d/root", thread);

	const char *inside = read_link(link, root) == 0 ? text_after(path, root) : NULL;

	if (inside && inside[0] == '/')
		text_copy(path, PATH_MAX, inside);
}

/* This waits for the process, and the next step for the file's server: each has its own subject. */
static int find_mapped_file(const void *data, struct buffer *reply)
{
	const struct open_request *request = data;
	char path[PATH_MAX];
	char link[96];

	snprintf(link, sizeof(link), "/proc/%d/map_files/%llx-%llx", request->thread,
		 request->mapping.start, request->mapping.end);

	int fd = open(link, O_PATH | O_CLOEXEC);

	if (fd < 0 && errno != EPERM)
		return -errno;
	if (read_link(link, path) < 0)
		text_copy(path, sizeof(path), request->mapping.name);
	make_relative_to_root(request->thread, path);
	/* Following the link takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE; reading it does not. */
	if (fd < 0) {
		autoclose int root = access_open_root(request->thread);

		fd = root < 0 ? root : file_find_in_root(root, path);
	}
	buffer_add_text(reply, path);
	return fd;
}

static int find_by_name(const void *data, struct buffer *reply)
{
	const struct open_request *request = data;
	char path[PATH_MAX];
	struct stat status;

	for (const char *directory = request->directories; directory[0];
	     directory += strlen(directory) + 1) {
		snprintf(path, sizeof(path), "%s/%s", directory, request->mapping.name);
		if (lstat(path, &status) < 0 ||
		    (uint64_t)status.st_size != request->mapping.key.size)
			continue;
		buffer_add_text(reply, path);
		return open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	}
	return -ENOENT;
}

static int compare_with_memory(const void *data, struct buffer *reply)
{
	const struct open_request *request = data;
	const struct listed_mapping *mapping = &request->mapping;
	uint64_t size = MIN(mapping->end - mapping->start, mapping->key.size - mapping->offset);
	autoclose int file = file_reopen_regular(request->path_fd);
	char path[64], in_file[COMPARED_BYTES], in_memory[COMPARED_BYTES];

	struct statfs system;

	/* Elsewhere a mismatch means that the process has mapped another file in that place. */
	if (fstatfs(file, &system) < 0 || system.f_type != OVERLAYFS_SUPER_MAGIC)
		return -ESTALE;
	snprintf(path, sizeof(path), "/proc/%d/mem", request->thread);

	autoclose int memory = open(path, O_RDONLY | O_CLOEXEC);

	for (uint64_t done = 0; done < MIN(size, MAX_COMPARED_BYTES); done += COMPARED_BYTES) {
		size_t step = MIN(size - done, COMPARED_BYTES);

		if (file_read_at(file, in_file, step, mapping->offset + done) < 0 ||
		    file_read_at(memory, in_memory, step, mapping->start + done) < 0 ||
		    memcmp(in_file, in_memory, step) != 0)
			return -ESTALE;
	}
	return 0;
}

static int key_of(struct guard *guard, struct kernel_tables *tables, int path_fd, uint64_t subject,
		  struct file_key *key)
{
	bool is_blind = kernel_tables_are_blind(tables);
	struct guarded_call call = { is_blind ? describe_by_status : map_for_probe, &path_fd,
				     sizeof(path_fd), false, subject };
	AUTO_CLEAR(buffer_clear) struct buffer reply = {};
	int r = guard_run(guard, &call, &reply);

	if (r < 0)
		return r;
	if (is_blind) {
		memcpy(key, reply.data, sizeof(*key));
		return 0;
	}
	void *mapped = *(void **)reply.data;

	r = kernel_tables_key_at(tables, mapped, key);
	munmap(mapped, 1);
	return r;
}

static int open_and_verify(struct guard *guard, struct kernel_tables *tables,
			   int (*find)(const void *, struct buffer *), struct open_request *request,
			   struct opened_file *file)
{
	const struct file_key *expected = &request->mapping.key;
	uint64_t process =
		SUBJECT_PROCESS(request->thread ? process_of_thread(request->thread) : 0);
	struct guarded_call call = { find, request, sizeof(*request), true, process };
	AUTO_CLEAR(buffer_clear) struct buffer path = {};
	autoclose int fd = guard_run(guard, &call, &path);
	int r = fd < 0 ? fd
		       : key_of(guard, tables, fd,
				expected->device ? SUBJECT_DEVICE(expected->device) : process,
				&file->key);

	/* A process that hangs says nothing of the file, which another may yet offer. */
	if (r < 0)
		return fd == -ETIMEDOUT ? -ENOENT : r;
	/* After an overlay's copy-up the link leads to another file, which may hold the same code.
	 */
	if (expected->size && memcmp(&file->key, expected, sizeof(*expected)) != 0) {
		request->path_fd = fd;
		call = (struct guarded_call){ compare_with_memory, request, sizeof(*request), false,
					      process };
		if (!request->thread || file->key.size != expected->size ||
		    guard_run(guard, &call, NULL) < 0)
			return -ESTALE;
		file->key = *expected;
	}
	text_copy(file->path, sizeof(file->path), buffer_text(&path));
	file->path_fd = TAKE_FD(fd);
	return 0;
}

int opening_by_mapping(struct guard *guard, struct kernel_tables *tables, pid_t thread,
		       const struct listed_mapping *mapping, struct opened_file *file)
{
	struct open_request request = { .thread = thread, .mapping = *mapping };

	return open_and_verify(guard, tables, find_mapped_file, &request, file);
}

int opening_by_name(struct guard *guard, struct kernel_tables *tables,
		    const struct buffer *directories, const struct listed_mapping *mapping,
		    struct opened_file *file)
{
	struct open_request request = { .mapping = *mapping };

	if (!mapping->key.size || directories->size >= sizeof(request.directories))
		return -ENOENT;
	memcpy(request.directories, buffer_text(directories), directories->size);
	return open_and_verify(guard, tables, find_by_name, &request, file);
}

static int reopen(const void *data, struct buffer *reply)
{
	return file_reopen_regular(*(const int *)data);
}

int opening_for_reading(struct guard *guard, int path_fd, uint32_t device)
{
	struct guarded_call call = { reopen, &path_fd, sizeof(path_fd), true,
				     SUBJECT_DEVICE(device) };

	return guard_run(guard, &call, NULL);
}
