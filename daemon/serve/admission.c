#include "serve/admission.h"

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

#define QUERIES_PER_MINUTE 120
#define MOST_WAITING_QUERIES 8
#define LONGEST_WAIT_NS (30 * SECOND_NS)

static const struct recording_limits root_limits = { .at_once = 8,
						     .frequency = SETTINGS_MAX_FREQUENCY,
						     .duration_ns = DAY_NS };

void admission_configure(struct admission *admission, const struct self_service_settings *settings)
{
	pthread_mutex_lock(&admission->lock);
	admission->limits = (struct recording_limits){
		settings->max_recordings, settings->max_recordings_per_caller,
		settings->max_starts_per_minute, settings->max_frequency, settings->max_duration_ns
	};
	text_list_clear(&admission->events);
	text_list_add_all(&admission->events, text_list_items(&settings->events),
			  settings->events.count);
	pthread_mutex_unlock(&admission->lock);
}

struct recording_limits admission_limits(struct admission *admission, const struct caller *caller)
{
	pthread_mutex_lock(&admission->lock);

	struct recording_limits limits = caller->host_root ? root_limits : admission->limits;

	pthread_mutex_unlock(&admission->lock);
	return limits;
}

bool admission_allows_event(struct admission *admission, const struct caller *caller,
			    const char *event)
{
	bool allowed = caller->host_root;

	pthread_mutex_lock(&admission->lock);
	for (size_t i = 0; i < admission->events.count; i++)
		allowed |= text_equal(admission->events.items[i], event);
	pthread_mutex_unlock(&admission->lock);
	return allowed;
}

/*
 * Any user can make PID namespaces, so all but uid 0 share one account across them. NULL when too
 * many callers have been active within a minute.
 */
static struct account *account_of(struct admission *admission, const struct caller *caller)
{
	uint64_t now = monotonic_ns(), namespace = caller->uid ? 0 : caller->namespace;
	struct account *spare = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(admission->accounts); i++) {
		struct account *account = &admission->accounts[i];

		if (now - account->minute_start_ns > MINUTE_NS)
			account->starts = account->queries = 0;
		if (!account->starts && !account->queries)
			account->minute_start_ns = now;
		if (!account->starts && !account->queries && !account->recordings)
			spare = account;
		else if (account->uid == caller->uid && account->namespace == namespace)
			return account;
	}
	if (spare)
		*spare = (struct account){ caller->uid, namespace, now };
	return spare;
}

static int admit_recording(struct admission *admission, const struct caller *caller,
			   struct ticket *ticket, struct problem *problem)
{
	const struct recording_limits *limits =
		caller->host_root ? &root_limits : &admission->limits;
	struct account *account = caller->host_root ? NULL : account_of(admission, caller);
	struct lane *lane = &admission->lanes[caller->host_root];

	if (!limits->at_once)
		return problem_set(problem, -EPERM,
				   "recording is off here; ask the operator to raise "
				   "socket.max_recordings");
	if (account && account->recordings >= limits->per_caller)
		return problem_set(
			problem, -EBUSY,
			"you already have %u recordings (socket.max_recordings_per_caller); "
			"wait for one to end",
			account->recordings);
	if (account && account->starts >= limits->starts_per_minute)
		return problem_set(problem, -EBUSY,
				   "you have asked for %u recordings within a minute "
				   "(socket.max_starts_per_minute); wait a little",
				   account->starts);
	if (lane->recordings >= limits->at_once || (!account && !caller->host_root) ||
	    admission->closed)
		return problem_set(
			problem, -EBUSY,
			"the daemon is busy with other recordings (socket.max_recordings); "
			"try again later");
	if (account) {
		account->starts++;
		account->recordings++;
	}
	lane->recordings++;
	*ticket = (struct ticket){ lane, account };
	return 0;
}

int admission_enter_recording(struct admission *admission, const struct caller *caller,
			      struct ticket *ticket, struct problem *problem)
{
	pthread_mutex_lock(&admission->lock);

	int result = admit_recording(admission, caller, ticket, problem);

	pthread_mutex_unlock(&admission->lock);
	return result;
}

/* One query at a time in each lane bounds their memory. */
static bool wait_for_turn(struct admission *admission, struct lane *lane)
{
	const struct timespec deadline = timespec_of(monotonic_ns() + LONGEST_WAIT_NS);
	bool patient = lane->waiting_queries < MOST_WAITING_QUERIES;

	lane->waiting_queries++;
	while (patient && lane->querying && !admission->closed)
		patient = pthread_cond_clockwait(&admission->freed, &admission->lock,
						 CLOCK_MONOTONIC, &deadline) == 0;
	lane->waiting_queries--;
	return !admission->closed && !TAKE(lane->querying, true);
}

int admission_enter_query(struct admission *admission, const struct caller *caller,
			  struct ticket *ticket, struct problem *problem)
{
	struct lane *lane = &admission->lanes[caller->host_root];
	int result = 0;

	pthread_mutex_lock(&admission->lock);

	struct account *account = caller->host_root ? NULL : account_of(admission, caller);

	if (!caller->host_root && (!account || account->queries++ >= QUERIES_PER_MINUTE))
		result = problem_set(problem, -EBUSY,
				     "too many queries within a minute; wait a little");
	else if (!wait_for_turn(admission, lane))
		result = problem_set(problem, -EBUSY,
				     "the daemon is busy with other queries; try again later");
	else
		*ticket = (struct ticket){ lane, NULL, true };
	pthread_mutex_unlock(&admission->lock);
	return result;
}

void admission_leave(struct admission *admission, struct ticket *ticket)
{
	if (!ticket->lane)
		return;
	pthread_mutex_lock(&admission->lock);
	if (ticket->for_query)
		ticket->lane->querying = false;
	else
		ticket->lane->recordings--;
	if (ticket->account)
		ticket->account->recordings--;
	pthread_cond_broadcast(&admission->freed);
	pthread_mutex_unlock(&admission->lock);
	*ticket = (struct ticket){};
}

unsigned admission_recordings(struct admission *admission)
{
	pthread_mutex_lock(&admission->lock);

	unsigned count = admission->lanes[0].recordings + admission->lanes[1].recordings;

	pthread_mutex_unlock(&admission->lock);
	return count;
}

void admission_close(struct admission *admission)
{
	pthread_mutex_lock(&admission->lock);
	admission->closed = true;
	pthread_cond_broadcast(&admission->freed);
	pthread_mutex_unlock(&admission->lock);
}
