/* Debug files from debuginfod servers, fetched by a child process that has no capabilities. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/cleanup.h"

struct downloader;

/*
 * `urls` are separated by spaces. `cache_directory` (NULL for elfutils') is made if missing. The
 * child starts with the first request, and again after it has died. Not for several threads at
 * once.
 */
int downloader_new(const char *urls, const char *cache_directory, struct downloader **out);
void downloader_free(struct downloader *downloader);
DEFINE_CLEANUP(struct downloader, downloader_free)
/* Never blocks. A descriptor that the caller owns, -EINPROGRESS (ask again later) or -ENOENT. */
int downloader_open(struct downloader *downloader, const char *build_id_hex);
bool downloader_is_busy(struct downloader *downloader);
/* 0 while there is no child. */
pid_t downloader_pid(const struct downloader *downloader);
