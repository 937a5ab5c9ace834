/* The open connections of one listener, kept within limits of number and time. */
#pragma once

#include <pthread.h>

#include "base/clock.h"
#include "serve/caller.h"

#define CONNECTIONS_MAX 32
#define CONNECTIONS_MAX_CLOSING 32 /* shut down, but their threads have not yet noticed */
#define CONNECTION_REQUEST_NS (10 * SECOND_NS)
#define CONNECTION_REPLY_NS (60 * SECOND_NS)

struct connection {
	int fd;
	struct caller caller;
	uint64_t deadline_ns;
	enum {
		CONNECTION_FREE,
		CONNECTION_WAITING,
		CONNECTION_SERVING,
		CONNECTION_CLOSING
	} state;
};

struct connections {
	pthread_mutex_t lock;
	struct connection items[CONNECTIONS_MAX + CONNECTIONS_MAX_CLOSING];
	_Atomic uint64_t dropped;
};

/* NULL, with the descriptor shut down, when there is no room. `caller` is NULL on TCP. */
struct connection *connections_add(struct connections *all, int fd, const struct caller *caller);
/* Its request is complete, and it now has so long for the rest. */
void connections_allow(struct connections *all, struct connection *connection, uint64_t time_ns);
/* Before its descriptor is closed. */
void connections_remove(struct connections *all, struct connection *connection);
void connections_sweep(struct connections *all);
bool connections_serving(struct connections *all);
