/* The other end of the daemon's socket. */
#pragma once

#include "base/buffer.h"
#include "base/problem.h"
#include "serve/stream_frame.h"

/* A descriptor, or a negative errno. */
int client_connect(const char *path, struct problem *problem);
/*
 * Asks, and reads up to the body. An answer other than 200 becomes the problem: -EINVAL for 400,
 * else -EREMOTEIO.
 */
int client_request(int fd, const char *target, struct problem *problem);
/* Replaces the content, and gives the frame's kind. */
int client_read_frame(int fd, struct buffer *content, struct problem *problem);
/* Adds "&NAME=VALUE" to a target. */
void client_add_argument(struct buffer *target, const char *name, const char *value);
