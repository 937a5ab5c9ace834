/*
 * Delivers the store's batches to every backend, at least once. Reading, encoding and saving a
 * cursor all take time, so the exporter has a thread of its own and never holds up the event loop.
 */
#pragma once

#include "export/settings.h"
#include "store/store.h"

#define EXPORT_MAX_BACKENDS 16

struct exporter;

struct backend_status {
	char name[64], type[16];
	char url[256]; /* redacted */
	/* Batches. Dropped ones were refused for good, or left the store before they were sent. */
	uint64_t sent, pending, dropped;
	uint64_t refused; /* the part of `dropped` that the backend refused */
	uint64_t requests, retries, sent_bytes;
	uint64_t last_success_ns, last_error_ns; /* real time; 0 for never */
	char last_error[512];                    /* printable; empty again after a success */
};

/*
 * Copies the settings; there may be none. Uploads are spread over `interval_ns`. The store outlives
 * the exporter. Start it before the first batch is written: a new backend begins at the present.
 */
int exporter_start(struct store *store, const struct backend_settings *backends, size_t count,
		   uint64_t interval_ns, struct exporter **out, struct problem *problem);
/* For a reload. A backend that keeps its name keeps its place and counters. A failure changes
 * nothing. */
int exporter_configure(struct exporter *exporter, const struct backend_settings *backends,
		       size_t count, uint64_t interval_ns, struct problem *problem);
/* A batch has been stored. Safe from any thread. */
void exporter_wake(struct exporter *exporter);
/* Fills `status` and gives the number of backends. Safe from any thread; never waits for I/O. */
size_t exporter_status(struct exporter *exporter,
		       struct backend_status status[EXPORT_MAX_BACKENDS]);
/*
 * Sends what is pending at once, and returns when every backend is done or has failed, or after
 * `timeout_ns`. The rest waits in the store. Only exporter_status() and exporter_free() may follow.
 */
void exporter_finish(struct exporter *exporter, uint64_t timeout_ns);
void exporter_free(struct exporter *exporter);
DEFINE_CLEANUP(struct exporter, exporter_free)

/* For the doctor: sends one request with no sample in it, and waits for the answer. */
int backend_probe(const struct backend_settings *settings, struct problem *problem);
