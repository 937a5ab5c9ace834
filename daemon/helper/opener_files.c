/* Errands that wait for nothing but a file system. */
#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/parcel.h"
#include "base/text.h"
#include "helper/opener.h"
#include "process/probe.h"

#define LONGEST_INSTRUCTION 16
#ifndef FUSE_SUPER_MAGIC /* in the headers from Linux 5.17 */
#define FUSE_SUPER_MAGIC 0x65735546
#endif

static bool is_binary(int fd)
{
	char magic[4];

	return file_read_at(fd, magic, sizeof(magic), 0) == 0 &&
	       (!memcmp(magic, "\177ELF", 4) || !memcmp(magic, "MZ", 2) ||
		!memcmp(magic, "BSJB", 4));
}

int opener_open_checked(int path_fd, const struct file_conditions *conditions)
{
	autoclose int fd = file_reopen_regular(path_fd);
	struct stat status;

	if (fd < 0)
		return fd;
	if (conditions->must_be_binary && !is_binary(fd))
		return -ENOEXEC;
	if (conditions->check_origin &&
	    (fstat(fd, &status) < 0 || (status.st_uid && status.st_uid != conditions->owner) ||
	     (uint64_t)status.st_mtim.tv_sec + 1 < conditions->not_before_ns / SECOND_NS))
		return -EPERM;
	return TAKE_FD(fd);
}

/* An overlay does not say what lies below it, but only a disk can tell where a file's blocks are.
 */
static bool may_be_on_fuse(int fd)
{
	struct fiemap blocks = { .fm_length = 1 };
	struct statfs system;

	return fstatfs(fd, &system) < 0 || system.f_type == FUSE_SUPER_MAGIC ||
	       (system.f_type == OVERLAYFS_SUPER_MAGIC && ioctl(fd, FS_IOC_FIEMAP, &blocks) < 0);
}

/* The parcel is as inspector/file_view.h describes it. */
static int pack(int path_fd, const struct file_conditions *conditions)
{
	autoclose int fd = opener_open_checked(path_fd, conditions);

	return fd < 0 ? fd : parcel_new((int[]){ fd, path_fd }, may_be_on_fuse(fd) ? 2 : 1);
}

int errand_pack_path(struct opener *opener)
{
	autoclose int path_fd = file_find_in_root(opener->fd, opener->request.path.path);

	return path_fd < 0 ? path_fd : pack(path_fd, &opener->request.path.conditions);
}

int errand_pack_file(struct opener *opener)
{
	return pack(opener->fd, &(struct file_conditions){});
}

int errand_fetch_code(struct opener *opener)
{
	const struct fetch_request *request = &opener->request.fetch;
	autoclose int fd = file_reopen_regular(opener->fd);
	char code[LONGEST_INSTRUCTION];

	if (fd < 0)
		return fd;
	for (size_t i = 0; i < request->count; i++)
		if (pread(fd, code, sizeof(code), (off_t)request->offsets[i]) < 0)
			return -errno;
	return 0;
}

int errand_find_by_name(struct opener *opener)
{
	const struct mapping_request *request = &opener->request.mapping;
	char path[PATH_MAX];
	struct stat status;

	for (const char *directory = request->place; directory[0];
	     directory += strlen(directory) + 1) {
		snprintf(path, sizeof(path), "%s/%s", directory, request->mapping.name);
		if (lstat(path, &status) < 0 ||
		    (uint64_t)status.st_size != request->mapping.key.size)
			continue;
		buffer_add_text(&opener->reply, path);

		int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);

		return fd < 0 ? -errno : fd;
	}
	return -ENOENT;
}

int errand_describe_file(struct opener *opener)
{
	struct stat status;

	if (fstat(opener->fd, &status) < 0)
		return -errno;

	struct file_key key = { status.st_ino, status.st_size,
				status.st_mtim.tv_sec * SECOND_NS + status.st_mtim.tv_nsec,
				status.st_dev };

	buffer_add(&opener->reply, &key, sizeof(key));
	return S_ISREG(status.st_mode) && key.size ? 0 : -ENXIO;
}

static void unmap(struct opener *opener)
{
	if (opener->mapped)
		munmap(TAKE_PTR(opener->mapped), 1);
}

int errand_map_file(struct opener *opener)
{
	autoclose int fd = file_reopen_regular(opener->fd);

	unmap(opener);
	if (fd < 0)
		return fd;

	void *mapped = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);

	if (mapped == MAP_FAILED)
		return -errno;
	opener->mapped = mapped;
	return 0;
}

int errand_probe_file(struct opener *opener)
{
	uint64_t address = (uintptr_t)opener->mapped;
	int r = address ? probe_run((struct probe){ opener->fd, opener->request.probe_slot },
				    address)
			: -EAGAIN;

	/* First, since letting go of a file can wait for its server. */
	close_fd(&opener->fd);
	unmap(opener);
	buffer_add(&opener->reply, &address, sizeof(address));
	return r;
}
