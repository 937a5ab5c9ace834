/* Recordings that callers on the socket ask for: as one answer, or as a stream of frames. */
#include <inttypes.h>

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "config/quantity.h"
#include "format/batch.h"
#include "profile/event.h"
#include "profile/select.h"
#include "serve/ownership.h"
#include "serve/routes.h"
#include "serve/sample_json.h"
#include "serve/stream_frame.h"

#define DEFAULT_FREQUENCY 99
#define DEFAULT_DURATION_NS (10 * SECOND_NS)
#define STREAM_BLOCK 32768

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

	struct buffer unsent;
	size_t sent;
};

static int read_duration(struct order *order, uint64_t usual_ns)
{
	const char *text = request_argument(order->request, "seconds");
	struct problem *problem = &order->request->problem;
	char longest[QUANTITY_TEXT_SIZE];

	order->duration_ns = MIN(usual_ns, order->limits.duration_ns);
	if (text && (quantity_parse_duration(text, &order->duration_ns) < 0 || !order->duration_ns))
		return problem_set(problem, -EINVAL,
				   "seconds must be a number above 0, such as 10");
	if (order->duration_ns > order->limits.duration_ns)
		return problem_set(
			problem, -EPERM,
			"a recording lasts at most %s here (socket.max_duration); ask for less",
			quantity_format_duration(order->limits.duration_ns, longest));
	return 0;
}

static int check_consent(struct order *order)
{
	struct request *request = order->request;
	/* Without a PID, other tenants' processes are interrupted too. */
	bool spills = !order->pids.count && !request->caller.host_root;

	if (spills && order->frequency > DEFAULT_FREQUENCY)
		return problem_set(&request->problem, -EPERM, "above %d Hz, name a process",
				   DEFAULT_FREQUENCY);
	if (order->frequency > order->limits.frequency)
		return problem_set(&request->problem, -EPERM,
				   "the rate is at most %" PRIu64
				   " Hz here (socket.max_frequency); ask for less",
				   order->limits.frequency);
	for (size_t i = 0; i < order->events.count; i++) {
		const char *event = order->events.items[i];

		if (!admission_allows_event(&request->service->admission, &request->caller, event))
			return problem_set(
				&request->problem, -EPERM,
				"the event %.64s needs the operator's consent: ask for it to "
				"be added to socket.events",
				event);
		if (spills && !text_equal(event, EVENT_CPU))
			return problem_set(&request->problem, -EPERM, "for %.64s, name a process",
					   event);
	}
	return 0;
}

static int read_order(struct order *order, const char *const *known, uint64_t usual_duration_ns)
{
	struct request *request = order->request;
	int result = request_check_arguments(request, known);

	order->limits = admission_limits(&request->service->admission, &request->caller);
	order->frequency = MIN(DEFAULT_FREQUENCY, order->limits.frequency);
	order->kernel_stacks = true;
	result = result ?: request_arguments(request, "pid", &order->pids);
	result = result ?: request_arguments(request, "event", &order->events);
	result = result
			 ?: request_number(request, "frequency", 1, SETTINGS_MAX_FREQUENCY,
					   &order->frequency);
	result = result ?: request_number(request, "after_exec", 0, 1, &order->after_exec);
	result = result ?: request_number(request, "kernel_stacks", 0, 1, &order->kernel_stacks);
	result = result ?: request_number(request, "live", 0, 1, &order->live);
	if (!order->events.count)
		order->events = (struct request_values){ { EVENT_CPU }, 1 };
	return result ?: read_duration(order, usual_duration_ns) ?: check_consent(order);
}

/* This check only makes for a clear refusal: what a caller gets is decided sample by sample. */
static int resolve_pids(struct order *order, pid_t *pids)
{
	struct request *request = order->request;
	int result = 0;

	if (caller_find_birth(&request->caller) < 0)
		return problem_set(&request->problem, -EPERM, "your PID namespace has ended");
	for (size_t i = 0; result == 0 && i < order->pids.count; i++) {
		uint64_t pid;

		if (quantity_parse_count(order->pids.items[i], NULL, &pid) < 0 || !pid ||
		    pid > INT32_MAX)
			return problem_set(&request->problem, -EINVAL, "pid must be a process ID");
		result = caller_resolve(&request->caller, (pid_t)pid, &pids[i], &request->problem);
	}
	return result;
}

static int start(struct order *order)
{
	struct request *request = order->request;
	struct service *service = request->service;
	pid_t pids[REQUEST_MAX_VALUES];
	const struct recording_options options = {
		.pids = pids,
		.pid_count = order->pids.count,
		.after_exec = order->after_exec && order->pids.count,
		.events = order->events.items,
		.event_count = order->events.count,
		.frequency = (unsigned)order->frequency,
		.no_kernel_stacks = !order->kernel_stacks,
	};
	int result = admission_enter_recording(&service->admission, &request->caller,
					       &request->ticket, &request->problem);

	request_allow(request, order->duration_ns + CONNECTION_REPLY_NS);
	result = result ?: resolve_pids(order, pids);
	if (result < 0)
		return result;
	result = service->host.start_recording(service->host.context, &options, &order->recording,
					       &order->handle, &request->problem);
	/* The cause would name the operator's selection. */
	if (result < 0 && result != -EINVAL && !request->caller.host_root && !order->pids.count) {
		log_warning("cannot record for uid %u: %s", request->caller.uid,
			    request->problem.text);
		problem_set(&request->problem, result,
			    "the daemon's own selection cannot be recorded; name a process");
	}
	if (result < 0)
		return result;
	order->end_ns = monotonic_ns() + order->duration_ns;
	log_debug("uid %u records %s", request->caller.uid, order->events.items[0]);
	return 0;
}

static void order_clear(struct order *order)
{
	struct service *service = order->request->service;

	if (order->handle)
		service->host.end_recording(TAKE_PTR(order->handle));
	admission_leave(&service->admission, &order->request->ticket);
}

static int collect(struct order *order, struct profile **out)
{
	AUTO(profile_free) struct profile *all = NULL;
	const struct caller *caller = &order->request->caller;
	int result = recording_collect(order->recording, &all);

	result = result
			 ?: caller->host_root ? profile_select(all, NULL, out)
					      : ownership_view(caller, all, out);
	if (result != 0)
		return problem_set(&order->request->problem, result,
				   "cannot collect the samples: %m");
	/* Losses among the caller's own processes are theirs to know. */
	if (!caller->host_root && order->pids.count) {
		(*out)->lost = all->lost;
		(*out)->taken += all->lost;
	}
	order->shown += (*out)->taken - (*out)->lost;
	order->lost += (*out)->lost;
	return 0;
}

int route_record(struct request *request)
{
	static const char *const known[] = { "pid",       "seconds",       "event", "format",
					     "frequency", "kernel_stacks", NULL };
	AUTO_CLEAR(order_clear) struct order order = { request };
	AUTO(profile_free) struct profile *profile = NULL;
	const struct format *format = NULL;
	int result = read_order(&order, known, DEFAULT_DURATION_NS);

	result = result ?: request_format(request, order.events.count, &format);
	result = result ?: start(&order);
	if (result < 0)
		return result;
	if (request_wait(request, order.end_ns, false) == REQUEST_HUNG_UP)
		return -EPIPE;
	recording_stop(order.recording);
	return collect(&order, &profile)
		       ?: request_reply_profile(
				  request, format, profile,
				  "the process used no CPU or caused no such event, or the "
				  "operator's rules leave it out");
}

/* Room for the header comes first; this fills it in. */
static void close_frame(struct buffer *out, size_t start, enum stream_frame_kind kind)
{
	const struct stream_frame frame = { kind, out->size - start - sizeof(frame) };

	if (!out->failed)
		memcpy(out->data + start, &frame, sizeof(frame));
}

static size_t open_frame(struct buffer *out)
{
	size_t start = out->size;

	buffer_extend(out, sizeof(struct stream_frame));
	return start;
}

static void add_last_frame(struct order *order)
{
	struct sample_stats stats = {};

	if (order->pids.count || order->request->caller.host_root)
		recording_stats(order->recording, &stats);
	if (!order->request->caller.host_root) {
		/* These would also describe a descendant that the caller may not see. */
		if (stats.stored != order->shown) {
			stats.cold = stats.frames = stats.unnamed_frames = 0;
			for (size_t i = 0; i < STATS_MAX_REASONS; i++)
				stats.incomplete[i].count = 0;
		}
		stats.stored = order->shown;
		stats.taken = order->shown + order->lost;
	}

	AUTO(json_decref)
	json_t *status = json_pack("{ss so s[]}", "version", HOSTPROF_VERSION, "samples",
				   sample_stats_json(&stats), "backends");
	autofree char *text = json_dumps(status, JSON_COMPACT);
	size_t start = open_frame(&order->unsent);

	buffer_add_text(&order->unsent, text ?: "{}");
	close_frame(&order->unsent, start, STREAM_ENDED);
}

static int add_next_frames(struct order *order)
{
	AUTO(profile_free) struct profile *profile = NULL;
	uint64_t deadline_ns =
		order->live ? MIN(monotonic_ns() + SECOND_NS, order->end_ns) : order->end_ns;
	enum request_wake wake = request_wait(order->request, deadline_ns, true);
	bool last = wake == REQUEST_MUST_FINISH || deadline_ns == order->end_ns;

	if (wake == REQUEST_HUNG_UP)
		return -EPIPE;
	if (last)
		recording_stop(order->recording);

	size_t start = open_frame(&order->unsent);
	int result = collect(order, &profile) ?: batch_encode(profile, &order->unsent);

	if (result < 0)
		return result;
	close_frame(&order->unsent, start, STREAM_PROFILE);
	if (last) {
		add_last_frame(order);
		order_clear(order);
		request_allow(order->request, CONNECTION_REPLY_NS);
	}
	return buffer_status(&order->unsent);
}

static ssize_t read_stream(void *context, uint64_t position, char *to, size_t capacity)
{
	struct order *order = context;

	if (order->sent == order->unsent.size) {
		buffer_truncate(&order->unsent, order->sent = 0);
		if (!order->handle)
			return MHD_CONTENT_READER_END_OF_STREAM;
		if (add_next_frames(order) < 0)
			return MHD_CONTENT_READER_END_WITH_ERROR;
	}

	size_t size = MIN(capacity, order->unsent.size - order->sent);

	memcpy(to, order->unsent.data + order->sent, size);
	order->sent += size;
	return (ssize_t)size;
}

static void order_free(struct order *order)
{
	order_clear(order);
	buffer_clear(&order->unsent);
	free(order);
}
DEFINE_CLEANUP(struct order, order_free)

static void free_stream(void *order)
{
	order_free(order);
}

int route_stream(struct request *request)
{
	static const char *const known[] = { "pid",  "seconds",    "event",         "frequency",
					     "live", "after_exec", "kernel_stacks", NULL };
	AUTO(order_free) struct order *order = calloc(1, sizeof(*order));

	if (!order)
		return problem_set(&request->problem, -ENOMEM, "%m");
	order->request = request;

	int result = read_order(order, known, UINT64_MAX) ?: start(order);

	if (result < 0)
		return result;
	close_frame(&order->unsent, open_frame(&order->unsent), STREAM_STARTED);

	struct MHD_Response *response = MHD_create_response_from_callback(
		MHD_SIZE_UNKNOWN, STREAM_BLOCK, read_stream, order, free_stream);

	if (response)
		order = NULL;
	return request_reply(request, MHD_HTTP_OK, "application/octet-stream", response);
}
