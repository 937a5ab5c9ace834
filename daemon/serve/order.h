/* A recording that a caller on the socket asks for, within the limits that bind that caller. */
#pragma once

#include "serve/request.h"

/* Starts as zero, but for `request`. */
struct order {
	struct request *request;
	struct recording_limits limits;
	struct request_values pids, events;
	uint64_t frequency, duration_ns;
	uint64_t after_exec, kernel_stacks, live; /* 0 or 1 */

	struct recording *recording;
	void *handle;
	uint64_t end_ns;
	uint64_t shown, lost; /* samples so far, as the caller is told of them */
};

/* `known` are the route's arguments, up to a NULL. */
int order_read(struct order *order, const char *const *known, uint64_t usual_duration_ns);
/* Takes the request's ticket. */
int order_start(struct order *order);
/* What the caller may see of the samples since the last call. */
int order_collect(struct order *order, struct profile **out);
/* Frees the recording, if there is one. The ticket stays with the request. */
void order_end(struct order *order);
