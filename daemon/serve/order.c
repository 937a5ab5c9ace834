#include "serve/order.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "config/quantity.h"
#include "profile/event.h"
#include "profile/select.h"
#include "serve/ownership.h"

#define DEFAULT_FREQUENCY 99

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

int order_read(struct order *order, const char *const *known, uint64_t usual_duration_ns)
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

int order_start(struct order *order)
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

void order_end(struct order *order)
{
	struct service *service = order->request->service;

	if (order->handle)
		service->host.end_recording(TAKE_PTR(order->handle));
}

int order_collect(struct order *order, struct profile **out)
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
