#include "inspector/file_view.h"

#include <sys/mman.h>
#include <sys/uio.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/parcel.h"

int file_view_open(struct file_view *view, int fd)
{
	autoclose int parcel = fd;
	int file = parcel_take(parcel);

	*view = FILE_VIEW_CLOSED;
	if (file == -ENOTSOCK)
		view->fd = TAKE_FD(parcel);
	else if (file >= 0)
		*view = (struct file_view){ file, parcel_take(parcel) };
	return view->fd < 0 ? file : 0;
}

/* A container's seccomp profile may deny it. */
static bool can_read_own_memory(void)
{
	return process_vm_readv(getpid(), NULL, 0, NULL, 0, 0) == 0;
}

void file_view_settle(struct file_view *view)
{
	struct stat status;

	if (view->path_fd < 0 || !can_read_own_memory() || fstat(view->fd, &status) < 0)
		return;

	size_t size = status.st_size ?: 1;
	void *mapping = mmap(NULL, size, PROT_READ, MAP_PRIVATE, view->fd, 0);

	if (mapping == MAP_FAILED)
		return;
	view->mapping = mapping;
	view->mapped_size = size;
	close_fd(&view->fd);
}

void file_view_close(struct file_view *view)
{
	if (view->mapping)
		munmap(view->mapping, view->mapped_size);
	close_fd(&view->fd);
	close_fd(&view->path_fd);
	*view = FILE_VIEW_CLOSED;
}

int file_view_stat(struct file_view *view, struct stat *status)
{
	if (fstat(view->mapping ? view->path_fd : view->fd, status) < 0)
		return -errno;
	if (!view->mapping || (uint64_t)status->st_size <= view->mapped_size)
		return 0;

	void *grown = mremap(view->mapping, view->mapped_size, status->st_size, MREMAP_MAYMOVE);

	if (grown == MAP_FAILED)
		return -errno;
	view->mapping = grown;
	view->mapped_size = status->st_size;
	return 0;
}

int file_view_read(const struct file_view *view, void *to, size_t size, uint64_t offset)
{
	if (!view->mapping)
		return file_read_at(view->fd, to, size, offset);
	if (offset > view->mapped_size || size > view->mapped_size - offset)
		return -ENODATA;

	ssize_t got = process_vm_readv(getpid(), &(struct iovec){ to, size }, 1,
				       &(struct iovec){ view->mapping + offset, size }, 1, 0);

	/* The pages stay in the page cache, and count as no memory of ours. */
	madvise(view->mapping, view->mapped_size, MADV_DONTNEED);
	return got == (ssize_t)size ? 0 : -ENODATA;
}
