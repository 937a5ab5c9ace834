#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

/* Adds the rest of a descriptor's content to `out`. -EFBIG when it is more than `limit` bytes. */
int file_read_fd(int fd, size_t limit, struct buffer *out);
int file_read(const char *path, size_t limit, struct buffer *out);
/* All of the bytes or an error; -ENODATA when the file ends first. */
int file_read_at(int fd, void *to, size_t size, uint64_t offset);
int file_write_all(int fd, const void *data, size_t size);
/*
 * Turns an O_PATH descriptor into one for reading, if it is of a regular file: opening a FIFO
 * or a device that a workload has put in a file's place could block or act.
 */
int file_reopen_regular(int path_fd);
/* An O_PATH descriptor; no link or ".." leads out of the directory `root_fd`. */
int file_find_in_root(int root_fd, const char *path);
/* The same for reading, if it is a regular file. */
int file_open_in_root(int root_fd, const char *path);
