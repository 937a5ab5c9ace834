/*
 * A directory of numbered batches, whose content is opaque here (store/history.h has profiles).
 * One process writes; any number read, with no lock. Every function is safe from any thread, and
 * all but store_stats() and store_newest() may wait for the disk.
 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/problem.h"

struct store;

/* 0 is no limit. The newest batch is always kept. */
struct store_limits {
	uint64_t max_bytes, max_age_ns;
};

struct store_stats {
	uint64_t batches, bytes;       /* held now */
	uint64_t oldest_ns, newest_ns; /* the real time that they span; 0 when there is none */
	/* Batches since the store was opened: */
	uint64_t written, failed, expired, corrupt;
	uint64_t written_bytes;
};

struct batch_info {
	uint64_t number; /* from 1, rising, never used twice */
	uint64_t start_ns, duration_ns;
};

/* Creates the directory if need be, and locks it. -EBUSY when another daemon has it. */
int store_open(const char *path, const struct store_limits *limits, struct store **out,
	       struct problem *problem);
void store_close(struct store *store);
DEFINE_CLEANUP(struct store, store_close)
void store_set_limits(struct store *store, const struct store_limits *limits);
void store_stats(struct store *store, struct store_stats *stats);

/* On success the batch is on the disk. On failure nothing is left of it, and it is counted. */
int store_append(struct store *store, uint64_t start_ns, uint64_t duration_ns, const void *data,
		 size_t size, struct problem *problem);

/* For the exporter. */
int store_directory(const struct store *store);
/* The number of the last batch that was written, or 0. */
uint64_t store_newest(struct store *store);
/* How many batches are held with this number or a higher one; `first` gets the lowest, or 0. */
uint64_t store_count_from(struct store *store, uint64_t number, uint64_t *first);
/* Adds the content to `out`. -ENOENT: it has expired. -EBADMSG: it was corrupt, and is set aside.
 */
int store_read(struct store *store, uint64_t number, struct batch_info *info, struct buffer *out);

/* A negative result ends the scan with that error, but -EBADMSG only counts the batch as corrupt.
 */
typedef int batch_visitor(void *context, const struct batch_info *info, const void *data,
			  size_t size);

struct store_scan_result {
	uint64_t batches, corrupt;     /* within the range */
	uint64_t oldest_ns, newest_ns; /* of the whole store, to explain an empty answer */
};

/*
 * Visits, oldest first and one at a time, the batches that overlap [since_ns, until_ns) in real
 * time; an until_ns of 0 is open. It changes nothing. `result` may be NULL.
 */
int store_scan(const char *path, uint64_t since_ns, uint64_t until_ns, batch_visitor *visit,
	       void *context, struct store_scan_result *result, struct problem *problem);
