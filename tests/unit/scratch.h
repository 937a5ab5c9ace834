/* Files for one test: in memory, or in a directory that is cmocka's state. */
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "unit.h"

/* A file that holds these bytes, positioned at its start. */
static inline int scratch_file(const void *bytes, size_t size)
{
	int fd = memfd_create("scratch", MFD_CLOEXEC);

	assert_int_equal(file_write_all(fd, bytes, size), 0);
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	return fd;
}

static inline int scratch_make(void **state)
{
	*state = strdup("/tmp/hostprof-unit-XXXXXX");
	return *state && mkdtemp(*state) ? 0 : -1;
}

static inline int scratch_remove_entry(const char *path, const struct stat *status, int type,
				       struct FTW *position)
{
	return remove(path);
}

static inline int scratch_remove(void **state)
{
	int result = nftw(*state, scratch_remove_entry, 4, FTW_DEPTH | FTW_PHYS);

	free(*state);
	return result;
}

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_make, scratch_remove)
