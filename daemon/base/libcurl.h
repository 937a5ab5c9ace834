/* libcurl, loaded on first need: curl_easy_init() is libcurl.easy_init(). */
#pragma once

#include <curl/curl.h>

#include "base/problem.h"

/* clang-format off */
#define LIBCURL_FUNCTIONS(X) \
	X(easy_cleanup) X(easy_escape) X(easy_getinfo) X(easy_init) X(easy_perform) X(easy_setopt) \
	X(easy_strerror) X(free) X(global_init) X(multi_add_handle) X(multi_cleanup) \
	X(multi_info_read) X(multi_init) X(multi_perform) X(multi_poll) X(multi_remove_handle) \
	X(multi_setopt) X(multi_strerror) X(multi_wakeup) X(slist_append) X(slist_free_all) X(url) \
	X(url_cleanup) X(url_get) X(url_set) X(version_info)
/* clang-format on */

extern struct libcurl {
#define MEMBER(name) __typeof__(curl_##name) *name;
	LIBCURL_FUNCTIONS(MEMBER)
#undef MEMBER
} libcurl;

/* The call that is never made keeps the header's check of the value's type. */
#define libcurl_set(handle, option, value) \
	(0 ? curl_easy_setopt(handle, option, value) : libcurl.easy_setopt(handle, option, value))

/* Both are safe to repeat. Loading is enough to parse URLs; starting also sets TLS up. */
int libcurl_load(struct problem *problem);
int libcurl_start(struct problem *problem);
