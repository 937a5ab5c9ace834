/*
 * A workload's file, open for reading.
 *
 * The core sends it in a parcel, with an O_PATH descriptor behind it if it may be on FUSE. Such a
 * file is held by a mapping instead, since a process that has its descriptor cannot exit while the
 * server is stalled. The mapping is read through a system call, so a file that shrinks gives an
 * error and no SIGBUS.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

struct file_view {
	int fd;      /* for reading; -1 once it is mapped */
	int path_fd; /* or -1 */
	uint8_t *mapping;
	size_t mapped_size;
};

#define FILE_VIEW_CLOSED ((struct file_view){ -1, -1 })

/* Takes over a parcel or a plain descriptor, even on failure. */
int file_view_open(struct file_view *view, int fd);
/* To be called as soon as nobody needs `view->fd`. */
void file_view_settle(struct file_view *view);
void file_view_close(struct file_view *view);

/* What a growing file has gained can be read only after this. */
int file_view_stat(struct file_view *view, struct stat *status);
/* All of the bytes, or an error. */
int file_view_read(const struct file_view *view, void *to, size_t size, uint64_t offset);
