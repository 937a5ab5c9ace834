/* The requests that carry one batch to one backend. Only their compressed bodies are kept. */
#pragma once

#include "export/backend.h"

/* A backend that is down holds its plan for as long, so that has at most this and one request. */
#define PLAN_MAX_BYTES MIB

struct plan {
	struct request *requests;
	size_t count, capacity;
	bool partial; /* samples are left for another plan */
};

/*
 * Adapts `profile`, which is good for nothing else afterwards, and encodes the samples that follow
 * its first `skip`. A request is over `max_bytes` only if it has a single sample.
 */
int plan_make(struct plan *plan, const struct backend_settings *settings, struct profile *profile,
	      size_t skip, size_t max_bytes);
/* One request with no sample. */
int plan_make_probe(struct plan *plan, const struct backend_settings *settings);
void plan_clear(struct plan *plan);
