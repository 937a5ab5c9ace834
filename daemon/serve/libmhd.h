/* libmicrohttpd, loaded on first need: MHD_start_daemon() is libmhd.start_daemon(). */
#pragma once

#include <microhttpd.h>

#include "base/problem.h"

/* clang-format off */
#define LIBMHD_FUNCTIONS(X) \
	X(add_response_header) X(create_response_from_buffer) X(create_response_from_callback) \
	X(destroy_response) X(get_connection_info) X(get_connection_values) \
	X(lookup_connection_value) X(queue_response) X(set_connection_option) X(start_daemon) \
	X(stop_daemon)
/* clang-format on */

extern struct libmhd {
#define MEMBER(name) __typeof__(MHD_##name) *name;
	LIBMHD_FUNCTIONS(MEMBER)
#undef MEMBER
} libmhd;

int libmhd_load(struct problem *problem);
