#include "serve/routes.h"

#include <arpa/inet.h>

#include "base/array.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "format/html.h"
#include "serve/metrics.h"

#define LONGEST_HOST 256
#define BEARER "Bearer "

enum audience {
	NOBODY,
	ANYONE,
	IDENTIFIED, /* on TCP by the token, on the socket by the kernel */
};

struct route {
	const char *path;
	int (*answer)(struct request *request);
	enum audience on_tcp, on_socket;
};

static json_t *fetch_status(struct request *request)
{
	struct service *service = request->service;
	json_t *status = service->host.status(service->host.context);

	json_object_update_new(json_object_get(status, "http"),
			       json_pack("{sI sI sI si}", "requests", (uint64_t)service->requests,
					 "refused", (uint64_t)service->refused,
					 "dropped_connections",
					 service->tcp.dropped + service->local.dropped,
					 "recordings", admission_recordings(&service->admission)));
	return status;
}

/* A server's reason for refusing a batch can quote its labels. */
static void hide_error(json_t *object)
{
	if (json_string_length(json_object_get(object, "last_error")))
		json_object_set_new(object, "last_error", json_string("(shown to root only)"));
}

static int route_status(struct request *request)
{
	AUTO(json_decref) json_t *status = fetch_status(request);
	json_t *backend, *event;
	size_t i;

	if (!request->caller.host_root) {
		json_array_clear(json_object_get(status, "runtimes"));
		json_array_foreach(json_object_get(status, "events"), i, event)
			if (text_after(json_string_value(event) ?: "",
				       "uprobe:")) /* names a file */
				json_string_set(event, "uprobe");
		hide_error(json_object_get(status, "kubernetes"));
		json_array_foreach(json_object_get(status, "backends"), i, backend) {
			json_object_del(backend, "url");
			hide_error(backend);
		}
	}
	return request_reply_json(request, status);
}

static int route_metrics(struct request *request)
{
	AUTO(json_decref) json_t *status = fetch_status(request);
	AUTO_CLEAR(buffer_clear) struct buffer body = {};

	metrics_write(status, &body);
	return request_reply_bytes(request, MHD_HTTP_OK, METRICS_MEDIA_TYPE, &body);
}

static int answer_probe(struct request *request, const char *key, const char *failure)
{
	AUTO(json_decref) json_t *status = fetch_status(request);

	if (json_is_true(json_object_get(status, key)))
		return request_reply_text(request, MHD_HTTP_OK, "ok");
	return request_reply_text(request, MHD_HTTP_SERVICE_UNAVAILABLE, failure);
}

static int route_health(struct request *request)
{
	return answer_probe(request, "healthy", "the daemon is stuck; restart it");
}

static int route_readiness(struct request *request)
{
	return answer_probe(request, "ready", "not sampling; see the daemon's log");
}

static int route_page(struct request *request)
{
	AUTO_CLEAR(buffer_clear) struct buffer body = {};

	html_write_live_page(&body);
	return request_reply_bytes(request, MHD_HTTP_OK, "text/html; charset=utf-8", &body);
}

static const struct route routes[] = {
	{ "/", route_page, IDENTIFIED, NOBODY },
	{ "/healthz", route_health, ANYONE, ANYONE },
	{ "/metrics", route_metrics, ANYONE, ANYONE },
	{ "/readyz", route_readiness, ANYONE, ANYONE },
	{ "/v1/profile", route_profile, IDENTIFIED, IDENTIFIED },
	{ "/v1/record", route_record, NOBODY, IDENTIFIED },
	{ "/v1/status", route_status, IDENTIFIED, ANYONE },
	{ "/v1/stream", route_stream, NOBODY, IDENTIFIED },
	{ "/v1/timeline", route_timeline, IDENTIFIED, IDENTIFIED },
};

static const char *header(const struct request *request, const char *name)
{
	return libmhd.lookup_connection_value(request->http, MHD_HEADER_KIND, name) ?: "";
}

/* A foreign site can point a name of its own at this host, but not an address or localhost. */
static bool host_is_ours(const struct request *request)
{
	const struct text_list *named = &request->service->hosts;
	const char *host = header(request, "Host");
	bool bracketed = *host == '[';
	char name[LONGEST_HOST];
	struct in6_addr address;

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(host + bracketed, bracketed ? "]" : ":"),
		 host + bracketed);
	for (size_t i = 0; i < named->count; i++)
		if (strcasecmp(named->items[i], name) == 0)
			return true;
	return strcasecmp(name, "localhost") == 0 ||
	       inet_pton(bracketed ? AF_INET6 : AF_INET, name, &address) == 1;
}

static int identify(struct request *request)
{
	const char *offered = header(request, "Authorization");

	if (request->on_socket && !request->caller.known)
		return problem_set(
			&request->problem, -EPERM,
			"you are outside the daemon's PID namespace, or the process that "
			"connected has ended; run the daemon with the host's PIDs");
	if (request->on_socket)
		return 0;
	if (!host_is_ours(request))
		return problem_set(&request->problem, -EPERM,
				   "unknown Host; use the address, or add the name to http.hosts");
	offered = strncasecmp(offered, BEARER, strlen(BEARER)) == 0
			  ? offered + strlen(BEARER)
			  : request_argument(request, "token");
	if (!token_matches(request->service->token, offered ?: ""))
		return problem_set(
			&request->problem, -ENOKEY,
			"this needs the token, which root can read in the store's directory "
			"or in http.token_file: add ?token=TOKEN, or send it as a Bearer");
	request->caller = (struct caller){ .known = true, .host_root = true };
	return 0;
}

static int run_route(struct request *request, const char *method, const char *path)
{
	for (const struct route *route = routes; route < routes + ARRAY_SIZE(routes); route++) {
		enum audience audience = request->on_socket ? route->on_socket : route->on_tcp;

		if (!text_equal(route->path, path))
			continue;
		if (audience == NOBODY)
			return problem_set(&request->problem, -ESRCH, "%s is served only on %s",
					   path, request->on_socket ? "TCP" : "the Unix socket");
		if (!text_equal(method, "GET") && !text_equal(method, "HEAD"))
			return problem_set(&request->problem, -ENOTTY, "use GET");
		return (audience == IDENTIFIED ? identify(request) : 0) ?: route->answer(request);
	}
	return problem_set(&request->problem, -ESRCH,
			   "no such route; try /v1/status, /v1/profile or /v1/record");
}

static unsigned status_of(const struct problem *problem)
{
	static const struct {
		int error;
		unsigned status;
	} statuses[] = {
		{ -EINVAL, MHD_HTTP_BAD_REQUEST },
		{ -ERANGE, MHD_HTTP_BAD_REQUEST },
		{ -ENOKEY, MHD_HTTP_UNAUTHORIZED },
		{ -EPERM, MHD_HTTP_FORBIDDEN },
		{ -ESRCH, MHD_HTTP_NOT_FOUND },
		{ -ENOTTY, MHD_HTTP_METHOD_NOT_ALLOWED },
		{ -EBUSY, MHD_HTTP_TOO_MANY_REQUESTS },
		{ -ECANCELED, MHD_HTTP_SERVICE_UNAVAILABLE },
	};

	for (size_t i = 0; problem->operation == PROBLEM_OTHER && i < ARRAY_SIZE(statuses); i++)
		if (statuses[i].error == problem->error)
			return statuses[i].status;
	return MHD_HTTP_INTERNAL_SERVER_ERROR;
}

int routes_dispatch(struct request *request, const char *method, const char *path)
{
	request->service->requests++;

	int result = run_route(request, method, path);

	if (result == 0 || result == -EPIPE)
		return result;

	unsigned status = status_of(&request->problem);

	request->service->refused++;
	if (status == MHD_HTTP_INTERNAL_SERVER_ERROR)
		log_warning("%s failed: %s", path, request->problem.text);
	return request_reply_text(request, status, request->problem.text);
}
