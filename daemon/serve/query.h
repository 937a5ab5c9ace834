/* A request's pass over the store, seeing only what its caller may. */
#pragma once

#include "serve/request.h"
#include "store/history.h"

struct query {
	struct request *request;
	uint64_t now_ns;
	uint64_t since_ns, until_ns; /* 0 is open */
	struct request_values events, where;
	struct profile_filter filter;
};

/* Reads since, until, event and where. */
int query_parse(struct request *request, struct query *query);
/* Waits for its turn, and ends early when the caller hangs up. The visitor applies the filter. */
int query_visit(struct query *query, history_visitor *visit, void *context);
