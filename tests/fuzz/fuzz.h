/* What the targets share. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* An assertion that no build leaves out. */
#define require(condition) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, #condition))

static inline _Noreturn void fail_at(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
	abort();
}

/* The input up to its first NUL. The caller frees it. */
static inline char *text_of(const uint8_t *data, size_t size)
{
	char *text = strndup(size ? (const char *)data : "", size);

	require(text);
	return text;
}

/* A file that holds these bytes, positioned at its start. */
static inline int file_of(const void *data, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	require(fd >= 0 && file_write_all(fd, data, size) == 0 && lseek(fd, 0, SEEK_SET) == 0);
	return fd;
}
