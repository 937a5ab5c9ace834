/* Keeps the catalog in step with this node's pods, by list and watch, on a thread of its own. */
#pragma once

#include "workload/catalog.h"
#include "workload/workloads.h"

struct pod_watch;

/*
 * After libcurl_start(). No text in the options is empty. Waits a few seconds at most for the first
 * list.
 */
int pod_watch_start(const struct workloads_options *options, struct catalog *catalog,
		    struct pod_watch **out);
void pod_watch_stop(struct pod_watch *watch);
/* Fills in `lists`, `errors` and `last_error`. */
void pod_watch_status(struct pod_watch *watch, struct workloads_status *status);
