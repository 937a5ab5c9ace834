/* Messages over a Unix stream socket, each with at most one descriptor. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct message_header {
	uint32_t type;
	uint32_t subject;
	int32_t status; /* in an answer */
	uint32_t size;  /* of the payload that follows */
};

/* `fd` may be -1. */
int message_send(int socket, const struct message_header *header, const void *payload, int fd);
/*
 * Gives the number of bytes, 0 at the end, or a negative errno. Sets `*fd` if a descriptor came
 * along; with a NULL `fd` it is dropped.
 */
ssize_t message_receive_part(int socket, void *to, size_t size, int *fd);
/* Waits for all of the bytes; -EPIPE when they do not come. */
int message_receive_all(int socket, void *to, size_t size, int *fd);
