/* The daemon's parts, wired together. agent/loop.h drives them. */
#pragma once

#include "agent/session.h"
#include "agent/status.h"
#include "serve/server.h"

struct daemon {
	struct store *store;
	struct exporter *exporter;
	struct server *server;
	struct engine engine;
	uint64_t start_ns; /* monotonic */

	/* Only the thread that stores batches replaces these, and it reads them without the lock.
	 */
	pthread_rwlock_t lock;
	const struct settings *settings;
	struct settings *reloaded; /* the same, once they are no longer the first ones */
	struct session *session;
	struct sample_stats earlier; /* of the sessions that reloads have ended */

	const struct settings *first_settings;
	char address[64]; /* of the page, or empty */
	bool storing_fails;
	_Atomic uint64_t unstored_samples, reloads, failed_reloads;
	_Atomic bool collecting_fails, stopping;
};

/* The settings outlive the daemon. -EINVAL means that they are bad. */
int daemon_new(const struct settings *settings, struct daemon **out, struct problem *problem);
void daemon_free(struct daemon *daemon);
DEFINE_CLEANUP(struct daemon, daemon_free)

/* These three block, and only one thread at a time may call them. */
void daemon_store_batch(struct daemon *daemon);
/* Reads the settings again, as they were first read. Bad ones change nothing. */
void daemon_reload(struct daemon *daemon);
/* Stores the last samples, and sends what it can before the deadline. */
void daemon_finish(struct daemon *daemon, uint64_t deadline_ns);

/* Makes everything in progress end soon. Never waits. */
void daemon_interrupt(struct daemon *daemon);
/* How long ago samples were last taken from the kernel. Never waits. */
uint64_t daemon_drain_age_ns(struct daemon *daemon);
/* A new reference. */
json_t *daemon_status(struct daemon *daemon);
