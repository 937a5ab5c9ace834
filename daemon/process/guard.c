#include "process/guard.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/thread.h"

#define DEADLINE_NS (2 * SECOND_NS)
#define HURRIED_DEADLINE_NS (300 * MILLISECOND_NS)
/* For all calls together, since a server can be slow without ever being late. */
#define HURRIED_TOTAL_NS (2 * SECOND_NS)
#define MAX_STUCK_WORKERS 32

enum worker_state {
	WORKER_IDLE,
	WORKER_BUSY,
	WORKER_LEFT, /* it ends when its call returns */
	WORKER_ENDED,
};

struct worker {
	atomic_int references;
	_Atomic enum worker_state state;
	sem_t start, done;
	struct guarded_call call;
	struct buffer request, reply;
	int result;
};

struct guard {
	struct worker *worker;
	struct worker *stuck[MAX_STUCK_WORKERS];
	size_t stuck_count;
	uint64_t timeouts;
	_Atomic uint64_t hurried_since_ns;
};

static void worker_release(struct worker *worker)
{
	if (atomic_fetch_sub(&worker->references, 1) > 1)
		return;
	buffer_clear(&worker->request);
	buffer_clear(&worker->reply);
	free(worker);
}

static bool change_state(struct worker *worker, enum worker_state from, enum worker_state to)
{
	return atomic_compare_exchange_strong(&worker->state, &from, to);
}

static void *work(void *context)
{
	struct worker *worker = context;

	thread_make_prompt(0);

	while (TEMP_FAILURE_RETRY(sem_wait(&worker->start)) == 0 && worker->call.function) {
		worker->result = worker->call.function(worker->request.data, &worker->reply);
		if (!change_state(worker, WORKER_BUSY, WORKER_IDLE)) {
			if (worker->call.gives_fd)
				close_fd(&worker->result);
			break;
		}
		sem_post(&worker->done);
	}
	worker->state = WORKER_ENDED;
	worker_release(worker);
	return NULL;
}

static struct worker *worker_new(void)
{
	struct worker *worker = calloc(1, sizeof(*worker));
	pthread_t thread;

	if (!worker)
		return NULL;
	worker->references = 2;
	sem_init(&worker->start, 0, 0);
	sem_init(&worker->done, 0, 0);
	if (thread_start(&thread, "hostprof-guard", work, worker) < 0) {
		free(worker);
		return NULL;
	}
	pthread_detach(thread);
	return worker;
}

int guard_new(struct guard **out)
{
	*out = calloc(1, sizeof(**out));
	return *out ? 0 : -ENOMEM;
}

void guard_free(struct guard *guard)
{
	if (!guard)
		return;
	if (guard->worker) {
		guard->worker->call.function = NULL;
		sem_post(&guard->worker->start);
		worker_release(guard->worker);
	}
	for (size_t i = 0; i < guard->stuck_count; i++)
		worker_release(guard->stuck[i]);
	free(guard);
}

static bool is_stuck(struct guard *guard, uint64_t subject)
{
	bool found = false;

	for (size_t i = guard->stuck_count; i-- > 0;) {
		if (guard->stuck[i]->state != WORKER_ENDED) {
			found |= guard->stuck[i]->call.subject == subject;
			continue;
		}
		worker_release(guard->stuck[i]);
		guard->stuck[i] = guard->stuck[--guard->stuck_count];
	}
	return found || guard->stuck_count == MAX_STUCK_WORKERS;
}

/* In steps, so that time during which this whole process was stopped counts for little. */
static bool finishes_in_time(struct guard *guard, struct worker *worker)
{
	for (uint64_t waited = 0;
	     waited < (guard->hurried_since_ns ? HURRIED_DEADLINE_NS : DEADLINE_NS);
	     waited += HURRIED_DEADLINE_NS) {
		struct timespec step = timespec_of(monotonic_ns() + HURRIED_DEADLINE_NS);

		if (TEMP_FAILURE_RETRY(sem_clockwait(&worker->done, CLOCK_MONOTONIC, &step)) == 0)
			return true;
	}
	if (change_state(worker, WORKER_BUSY, WORKER_LEFT))
		return false;
	return TEMP_FAILURE_RETRY(sem_wait(&worker->done)) == 0;
}

static int run(struct guard *guard, const struct guarded_call *call, struct buffer *reply)
{
	if (is_stuck(guard, call->subject))
		return -ETIMEDOUT;
	if (!guard->worker && !(guard->worker = worker_new()))
		return -EAGAIN;

	struct worker *worker = guard->worker;

	buffer_truncate(&worker->request, 0);
	buffer_add(&worker->request, call->request, call->request_size);
	if (worker->request.failed)
		return -ENOMEM;
	worker->call = *call;
	worker->state = WORKER_BUSY;
	sem_post(&worker->start);
	if (!finishes_in_time(guard, worker)) {
		guard->stuck[guard->stuck_count++] = TAKE_PTR(guard->worker);
		guard->timeouts++;
		return -ETIMEDOUT;
	}
	if (reply) {
		buffer_clear(reply);
		*reply = TAKE(worker->reply, (struct buffer){});
	}
	buffer_clear(&worker->reply);
	return worker->result;
}

int guard_run(struct guard *guard, const struct guarded_call *call, struct buffer *reply)
{
	uint64_t since = guard->hurried_since_ns;

	if (since && monotonic_ns() - since > HURRIED_TOTAL_NS)
		return -ECANCELED;
	return run(guard, call, reply);
}

static int close_file(const void *request, struct buffer *reply)
{
	return close(*(const int *)request);
}

void guard_close(struct guard *guard, int fd)
{
	/* A subject of its own, so that it is always tried. */
	struct guarded_call call = { close_file, &fd, sizeof(fd), false,
				     UINT64_MAX - guard->timeouts };

	run(guard, &call, NULL);
}

void guard_hurry(struct guard *guard)
{
	uint64_t never = 0;

	atomic_compare_exchange_strong(&guard->hurried_since_ns, &never, monotonic_ns());
}

uint64_t guard_timeouts(const struct guard *guard)
{
	return guard->timeouts;
}
