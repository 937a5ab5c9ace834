#include "base/file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"

#define READ_STEP 16384

int file_read_fd(int fd, size_t limit, struct buffer *out)
{
	for (size_t start = out->size; out->size - start <= limit;) {
		size_t size = out->size;
		void *room = buffer_extend(out, READ_STEP);

		if (!room)
			return -ENOMEM;
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, READ_STEP));

		buffer_truncate(out, size + (got > 0 ? got : 0));
		if (got <= 0)
			return got < 0 ? -errno : 0;
	}
	return -EFBIG;
}

int file_read(const char *path, size_t limit, struct buffer *out)
{
	autoclose int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? -errno : file_read_fd(fd, limit, out);
}

int file_read_at(int fd, void *to, size_t size, uint64_t offset)
{
	if (offset > INT64_MAX - size)
		return -ENODATA;
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, (char *)to + done, size - done, (off_t)(offset + done)));

		if (got <= 0)
			return got < 0 ? -errno : -ENODATA;
		done += got;
	}
	return 0;
}

int file_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t put = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));

		if (put < 0)
			return -errno;
		done += put;
	}
	return 0;
}

int file_reopen_regular(int path_fd)
{
	struct stat status;
	char path[32];

	if (fstat(path_fd, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -EMEDIUMTYPE;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", path_fd);

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	return fd < 0 ? -errno : fd;
}

int file_find_in_root(int root_fd, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

	return fd < 0 ? -errno : fd;
}

int file_open_in_root(int root_fd, const char *path)
{
	autoclose int path_fd = file_find_in_root(root_fd, path);

	return path_fd < 0 ? path_fd : file_reopen_regular(path_fd);
}
