/* One request: what a route can ask about it, and how it answers. */
#pragma once

#include "format/format.h"
#include "serve/admission.h"
#include "serve/connections.h"
#include "serve/host.h"
#include "serve/libmhd.h"
#include "serve/token.h"

#define REQUEST_MAX_VALUES 32

/* What all requests share. */
struct service {
	struct server_host host;
	struct admission admission;
	struct connections tcp, local;
	char *store_directory;
	size_t query_memory;
	_Atomic uint64_t interval_ns;
	char token[TOKEN_SIZE];
	struct text_list hosts;
	int stopping; /* readable from then on */
	_Atomic uint64_t requests, refused;
};

struct request {
	struct service *service;
	struct MHD_Connection *http;
	struct connection *connection;
	bool on_socket;
	struct caller caller;
	struct ticket ticket; /* given back when the answer has been sent */
	struct problem problem;
};

struct request_values {
	const char *items[REQUEST_MAX_VALUES];
	size_t count;
};

/* NULL when the argument is absent or empty. */
const char *request_argument(const struct request *request, const char *name);
/* Every value of an argument that can be repeated. */
int request_arguments(struct request *request, const char *name, struct request_values *values);
/* Refuses any other argument. `known` ends with NULL. */
int request_check_arguments(struct request *request, const char *const *known);
/* Leaves `number` alone when the argument is absent. */
int request_number(struct request *request, const char *name, uint64_t minimum, uint64_t maximum,
		   uint64_t *number);
/* pprof, unless the request names another that can hold so many events. */
int request_format(struct request *request, size_t event_count, const struct format **format);

/* From now on the connection has so long, however silent it is. */
void request_allow(struct request *request, uint64_t time_ns);
/*
 * A recording keeps its place until its answer has been read, so that unread ones cannot fill the
 * memory. A small one gives it up now, and its caller's next request surely finds it free.
 */
void request_release_if_small(struct request *request, size_t answer_bytes);

enum request_wake {
	REQUEST_TIME_PASSED,
	REQUEST_HUNG_UP,
	REQUEST_MUST_FINISH, /* the daemon stops, or the caller has closed its sending side */
};

/* Waits until the deadline at most. Some clients close their sending side as a matter of course. */
enum request_wake request_wait(struct request *request, uint64_t deadline_ns, bool heed_half_close);

/* These take the response and the body's bytes. */
int request_reply(struct request *request, unsigned status, const char *type,
		  struct MHD_Response *response);
int request_reply_bytes(struct request *request, unsigned status, const char *type,
			struct buffer *body);
int request_reply_text(struct request *request, unsigned status, const char *line);
int request_reply_json(struct request *request, const json_t *json);
int request_reply_profile(struct request *request, const struct format *format,
			  const struct profile *profile, const char *empty_reason);
