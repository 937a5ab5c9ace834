#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "base/cleanup.h"

DEFINE_CLEANUP(DIR, closedir)

/* Makes the directory, for its owner alone, and its missing parents. It may exist already. */
int directory_make(const char *path, mode_t parents_mode);
