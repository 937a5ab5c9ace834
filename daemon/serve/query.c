#include "serve/query.h"

#include <sys/resource.h>

#include "config/moment.h"
#include "profile/event.h"
#include "serve/ownership.h"
#include "serve/routes.h"

#define QUERY_NICENESS 10
#define LONGEST_QUERY_NS (300 * SECOND_NS)

struct pass {
	struct request *request;
	history_visitor *visit;
	void *context;
};

int query_parse(struct request *request, struct query *query)
{
	*query = (struct query){ request, realtime_ns() };

	const char *until = request_argument(request, "until");
	int result = moment_parse_range(request_argument(request, "since"), until, query->now_ns,
					&query->since_ns, &query->until_ns, &request->problem);

	result = result ?: request_arguments(request, "event", &query->events);
	result = result ?: request_arguments(request, "where", &query->where);
	if (!query->events.count)
		query->events = (struct request_values){ { EVENT_CPU }, 1 };
	query->filter = (struct profile_filter){ query->events.items, query->events.count,
						 query->where.items, query->where.count,
						 .max_memory = request->service->query_memory };
	return result ?: profile_filter_check(&query->filter, &request->problem);
}

static int visit_batch(void *context, const struct profile *batch)
{
	AUTO(profile_free) struct profile *view = NULL;
	struct pass *pass = context;
	struct request *request = pass->request;

	/* On TCP, a caller that has gone looks like one that has closed its sending side. */
	if (request_wait(request, 0, !request->on_socket) != REQUEST_TIME_PASSED)
		return -ECANCELED;
	if (request->caller.host_root)
		return pass->visit(pass->context, batch);
	return ownership_view(&request->caller, batch, &view) ?: pass->visit(pass->context, view);
}

int query_visit(struct query *query, history_visitor *visit, void *context)
{
	struct request *request = query->request;
	struct service *service = request->service;

	request_allow(request, LONGEST_QUERY_NS);

	int result = admission_enter_query(&service->admission, &request->caller, &request->ticket,
					   &request->problem);

	if (result < 0)
		return result;
	/* Of this thread alone, which ends with the connection. */
	setpriority(PRIO_PROCESS, gettid(), QUERY_NICENESS);
	if (caller_find_birth(&request->caller) < 0)
		return problem_set(&request->problem, -EPERM, "your PID namespace has ended");
	result = history_visit(service->store_directory, query->since_ns, query->until_ns,
			       visit_batch, &(struct pass){ request, visit, context }, NULL,
			       &request->problem);
	if (result == -ECANCELED)
		return problem_set(&request->problem, result,
				   "the query was interrupted; ask again");
	return result;
}

static int merge(void *merger, const struct profile *batch)
{
	return profile_merger_add(merger, batch);
}

int route_profile(struct request *request)
{
	static const char *const known[] = { "since", "until", "event", "where", "format", NULL };
	AUTO(profile_merger_free) struct profile_merger *merger = NULL;
	AUTO(profile_free) struct profile *profile = NULL;
	const struct format *format = NULL;
	struct query query = {};
	int result = request_check_arguments(request, known) ?: query_parse(request, &query);

	result = result ?: request_format(request, query.events.count, &format);
	if (result != 0)
		return result;
	query.filter.keep_labels = format->labels;
	if (profile_merger_new(&query.filter, &merger) < 0)
		return problem_set(&request->problem, -ENOMEM, "%m");
	result = query_visit(&query, merge, merger);
	if (result < 0)
		return result;
	if (profile_merger_finish(merger, &profile) < 0)
		return problem_set(&request->problem, -ENOMEM, "%m");
	profile_merger_free(TAKE_PTR(merger));
	return request_reply_profile(
		request, format, profile,
		"nothing that you may see was stored for that time and filter");
}
