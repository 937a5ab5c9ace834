/* A directory for one test, as cmocka's state. */
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "unit.h"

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
