#include "serve/request.h"

#include <inttypes.h>
#include <poll.h>

#include "base/array.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "config/nearest.h"
#include "config/quantity.h"
#include "profile/select.h"

#define DEFAULT_FORMAT "pprof"
#define SMALL_ANSWER_BYTES (64 * KIB)

const char *request_argument(const struct request *request, const char *name)
{
	const char *value =
		libmhd.lookup_connection_value(request->http, MHD_GET_ARGUMENT_KIND, name);

	return value && *value ? value : NULL;
}

struct gathering {
	const char *name;
	struct request_values *values;
};

static enum MHD_Result gather(void *context, enum MHD_ValueKind kind, const char *name,
			      const char *value)
{
	struct gathering *gathering = context;
	struct request_values *values = gathering->values;
	const char *wanted = !gathering->name                    ? name
			     : text_equal(gathering->name, name) ? value
								 : NULL;

	if (wanted && *wanted && values->count++ < REQUEST_MAX_VALUES)
		values->items[values->count - 1] = wanted;
	return MHD_YES;
}

/* With no name, it gives the names. */
int request_arguments(struct request *request, const char *name, struct request_values *values)
{
	values->count = 0;
	libmhd.get_connection_values(request->http, MHD_GET_ARGUMENT_KIND, gather,
				     &(struct gathering){ name, values });
	if (values->count <= REQUEST_MAX_VALUES)
		return 0;
	values->count = 0;
	return problem_set(&request->problem, -EINVAL, "a request has at most %d arguments",
			   REQUEST_MAX_VALUES);
}

int request_check_arguments(struct request *request, const char *const *known)
{
	struct request_values names;
	int result = request_arguments(request, NULL, &names);

	for (size_t i = 0; result == 0 && i < names.count; i++) {
		struct nearest nearest = { .typed = names.items[i] };
		bool found = text_equal(names.items[i], "token");

		for (const char *const *name = known; *name; name++) {
			nearest_offer(&nearest, *name);
			found |= text_equal(*name, names.items[i]);
		}
		if (!found)
			result = problem_set(&request->problem, -EINVAL,
					     "unknown argument \"%.64s\"; did you mean \"%s\"?",
					     names.items[i], nearest.best);
	}
	return result;
}

int request_number(struct request *request, const char *name, uint64_t minimum, uint64_t maximum,
		   uint64_t *number)
{
	const char *text = request_argument(request, name);
	uint64_t parsed;

	if (!text)
		return 0;
	if (quantity_parse_count(text, NULL, &parsed) < 0 || parsed < minimum || parsed > maximum)
		return problem_set(&request->problem, -EINVAL,
				   "%s must be a whole number from %" PRIu64 " to %" PRIu64, name,
				   minimum, maximum);
	*number = parsed;
	return 0;
}

int request_format(struct request *request, size_t event_count, const struct format **format)
{
	AUTO_CLEAR(buffer_clear) struct buffer known = {};
	const char *name = request_argument(request, "format") ?: DEFAULT_FORMAT;

	*format = format_by_name(name);
	if (!*format) {
		format_list(&known);
		return problem_set(&request->problem, -EINVAL,
				   "unknown format \"%.64s\"; use one of %s", name,
				   buffer_text(&known));
	}
	if ((*format)->one_event && event_count > 1)
		return problem_set(&request->problem, -EINVAL,
				   "the %s format holds one event; ask for one, or for pprof",
				   name);
	return 0;
}

void request_allow(struct request *request, uint64_t time_ns)
{
	struct service *service = request->service;

	libmhd.set_connection_option(request->http, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
	connections_allow(request->on_socket ? &service->local : &service->tcp, request->connection,
			  time_ns);
}

void request_release_if_small(struct request *request, size_t answer_bytes)
{
	if (!request->ticket.for_query && answer_bytes <= SMALL_ANSWER_BYTES)
		admission_leave(&request->service->admission, &request->ticket);
}

enum request_wake request_wait(struct request *request, uint64_t deadline_ns, bool heed_half_close)
{
	struct pollfd watched[] = { { request->connection->fd, heed_half_close ? POLLRDHUP : 0 },
				    { request->service->stopping, POLLIN } };
	struct timespec left;

	do {
		uint64_t now = monotonic_ns();

		left = timespec_of(deadline_ns - MIN(now, deadline_ns));
	} while (ppoll(watched, ARRAY_SIZE(watched), &left, NULL) < 0 && errno == EINTR);
	if (watched[0].revents & (POLLHUP | POLLERR))
		return REQUEST_HUNG_UP;
	return watched[0].revents || watched[1].revents ? REQUEST_MUST_FINISH : REQUEST_TIME_PASSED;
}

int request_reply(struct request *request, unsigned status, const char *type,
		  struct MHD_Response *response)
{
	static const char *const headers[][2] = {
		{ "Connection", "close" }, /* so that a connection's limits are one request's */
		{ "Cache-Control", "no-store" },
		{ "Content-Security-Policy", "frame-ancestors 'none'" },
		{ "Referrer-Policy", "no-referrer" },
		{ "X-Content-Type-Options", "nosniff" },
	};

	if (!response)
		return problem_set(&request->problem, -ENOMEM, "%m");
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++)
		libmhd.add_response_header(response, headers[i][0], headers[i][1]);
	libmhd.add_response_header(response, "Content-Type", type);
	if (status == MHD_HTTP_UNAUTHORIZED)
		libmhd.add_response_header(response, "WWW-Authenticate", "Bearer");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		libmhd.add_response_header(response, "Allow", "GET, HEAD");
	if (status == MHD_HTTP_TOO_MANY_REQUESTS)
		libmhd.add_response_header(response, "Retry-After", "10");

	enum MHD_Result queued = libmhd.queue_response(request->http, status, response);

	libmhd.destroy_response(response);
	return queued == MHD_YES ? 0 : problem_set(&request->problem, -EPIPE, "%m");
}

int request_reply_bytes(struct request *request, unsigned status, const char *type,
			struct buffer *body)
{
	struct MHD_Response *response =
		body->failed ? NULL
			     : libmhd.create_response_from_buffer(body->size, body->data,
								  MHD_RESPMEM_MUST_FREE);

	request_release_if_small(request, body->size);
	if (response)
		*body = (struct buffer){};
	request_allow(request, CONNECTION_REPLY_NS);
	return request_reply(request, status, type, response);
}

int request_reply_text(struct request *request, unsigned status, const char *line)
{
	AUTO_CLEAR(buffer_clear) struct buffer body = {};

	text_add_printable(&body, line, strcspn(line, "\n"));
	buffer_add_byte(&body, '\n');
	return request_reply_bytes(request, status, "text/plain; charset=utf-8", &body);
}

int request_reply_json(struct request *request, const json_t *json)
{
	AUTO_CLEAR(buffer_clear) struct buffer body = {};

	json_add_line(&body, json, JSON_COMPACT);
	return request_reply_bytes(request, MHD_HTTP_OK, "application/json", &body);
}

/* Replaces `*thinner`, which may be `profile`. */
static int thin_out(const struct profile *profile, struct profile **thinner,
		    struct problem *problem)
{
	const struct profile_filter filter = { .max_memory = profile_memory(profile) / 4 * 3 };
	AUTO(profile_free) struct profile *result = NULL;

	if (profile_select(profile, &filter, &result) < 0)
		return problem_set(problem, -ENOMEM, "%m");
	if (profile_memory(result) >= profile_memory(profile))
		return problem_set(problem, -ERANGE,
				   "the stacks are too large to spell out; ask for format=pprof");
	profile_free(*thinner);
	*thinner = TAKE_PTR(result);
	return 0;
}

int request_reply_profile(struct request *request, const struct format *format,
			  const struct profile *profile, const char *empty_reason)
{
	AUTO_CLEAR(buffer_clear) struct buffer body = {};
	AUTO(profile_free) struct profile *thinner = NULL;
	const struct format_options options = { .empty_reason = empty_reason,
						.max_folded_bytes =
							request->service->query_memory };
	int result;

	while ((result = format_write(format, profile, &options, &body, &request->problem)) ==
	       -EFBIG) {
		result = thin_out(profile, &thinner, &request->problem);
		if (result < 0)
			return result;
		profile = thinner;
	}
	return result ?: request_reply_bytes(request, MHD_HTTP_OK, format->media_type, &body);
}
