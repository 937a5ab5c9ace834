#include "process/guard.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/message.h"
#include "base/thread.h"
#include "process/family.h"
#include "process/worker.h"

/* In steps, so that time during which this whole process was stopped counts for little. */
#define STEP_MS 250
#define ASLEEP_STEPS 8
/* Nothing is drained meanwhile, and one dead server can be behind many subjects. */
#define WARY_ASLEEP_STEPS 2
#define WARY_NS (10 * SECOND_NS)
#define HURRIED_ASLEEP_STEPS 1
#define MAX_STEPS 120
/* For all errands together, since a server can be slow without ever being late. */
#define HURRIED_TOTAL_NS (2 * SECOND_NS)
/*
 * A late opener waits on, which tells when its subject has recovered. That takes memory, so after
 * the first few it is killed, and its subject is shunned for a fixed time.
 */
#define MAX_WAITING_OPENERS 8
#define SHUNNED_NS (60 * SECOND_NS)
#define MAX_BLOCKED_SUBJECTS 256

struct blocked_subject {
	uint64_t subject;
	struct worker opener; /* it ends when it finds its socket closed */
	uint64_t shunned_until_ns;
};

struct guard {
	struct worker opener;
	struct blocked_subject blocked[MAX_BLOCKED_SUBJECTS];
	size_t blocked_count;
	uint64_t timeouts, wary_until_ns, former_cpu_ns;
	_Atomic uint64_t hurried_since_ns;
};

static int start_opener(struct guard *guard)
{
	int r = worker_start(&(struct worker_options){ OPENER_COMMAND, SOCK_STREAM },
			     &guard->opener);

	if (r == 0)
		thread_make_prompt(guard->opener.pid);
	return r;
}

static struct worker dismiss_opener(struct guard *guard)
{
	guard->former_cpu_ns += worker_cpu_ns(guard->opener.pid);
	close_fd(&guard->opener.socket);
	return TAKE(guard->opener, NO_WORKER);
}

static void end_opener(struct guard *guard)
{
	struct worker opener = dismiss_opener(guard);

	workers_await(&(pid_t){ worker_kill(&opener) }, 1);
}

int guard_new(struct guard **out)
{
	autofree struct guard *guard = calloc(1, sizeof(*guard));
	int r = guard ? start_opener(guard) : -ENOMEM;

	if (r == 0)
		*out = TAKE_PTR(guard);
	return r;
}

void guard_free(struct guard *guard)
{
	pid_t openers[MAX_BLOCKED_SUBJECTS + 1];
	size_t count = 0;

	if (!guard)
		return;
	if (guard->opener.pid)
		openers[count++] = worker_kill(&guard->opener);
	for (size_t i = 0; i < guard->blocked_count; i++)
		if (guard->blocked[i].opener.pid)
			openers[count++] = worker_kill(&guard->blocked[i].opener);
	workers_await(openers, count);
	free(guard);
}

static bool is_blocked(struct guard *guard, uint64_t subject)
{
	bool found = false;

	for (size_t i = guard->blocked_count; i-- > 0;) {
		struct blocked_subject *blocked = &guard->blocked[i];

		if (blocked->opener.pid && worker_reap(blocked->opener.pid)) {
			close_fd(&blocked->opener.lifeline);
			blocked->opener = NO_WORKER;
		}
		if (blocked->opener.pid || monotonic_ns() < blocked->shunned_until_ns)
			found |= blocked->subject == subject;
		else
			*blocked = guard->blocked[--guard->blocked_count];
	}
	return found || guard->blocked_count == MAX_BLOCKED_SUBJECTS;
}

static void leave_behind(struct guard *guard, uint64_t subject)
{
	struct blocked_subject added = { subject, dismiss_opener(guard) };
	size_t waiting = 0;

	for (size_t i = 0; i < guard->blocked_count; i++)
		waiting += guard->blocked[i].opener.pid != 0;
	if (waiting >= MAX_WAITING_OPENERS) {
		close_fd(&added.opener.lifeline);
		added.shunned_until_ns = monotonic_ns() + SHUNNED_NS;
	}
	guard->blocked[guard->blocked_count++] = added;
	guard->timeouts++;
	guard->wary_until_ns = monotonic_ns() + WARY_NS;
	if (!guard->hurried_since_ns)
		log_warning(
			"a file system or a process does not answer, so some frames will have no "
			"names; /proc/%d/stack shows what hostprof waits for",
			added.opener.pid);
}

static bool is_out_of_time(const struct guard *guard)
{
	uint64_t since = guard->hurried_since_ns;

	return since && monotonic_ns() - since > HURRIED_TOTAL_NS;
}

static int asleep_steps(const struct guard *guard)
{
	if (guard->hurried_since_ns)
		return HURRIED_ASLEEP_STEPS;
	return monotonic_ns() < guard->wary_until_ns ? WARY_ASLEEP_STEPS : ASLEEP_STEPS;
}

/* Waiting for a CPU does not make it late, so that a busy host does not condemn a file. */
static bool answers_in_time(const struct guard *guard)
{
	struct pollfd answer = { guard->opener.socket, POLLIN };
	struct process_stat stat;

	for (int step = 0, asleep = 0; step < MAX_STEPS; step++) {
		if (poll(&answer, 1, STEP_MS) > 0)
			return true;
		asleep += process_read_stat(guard->opener.pid, &stat) < 0 || stat.state != 'R';
		if (asleep >= asleep_steps(guard) || is_out_of_time(guard))
			break;
	}
	return poll(&answer, 1, 0) > 0;
}

static int receive(const struct guard *guard, void *to, size_t size, int *fd)
{
	for (size_t done = 0; done < size;) {
		if (!answers_in_time(guard))
			return -ETIMEDOUT;

		ssize_t got = message_receive_part(guard->opener.socket, (char *)to + done,
						   size - done, fd);

		if (got <= 0)
			return -ECHILD;
		done += got;
	}
	return 0;
}

/* Gives 0 and the errand's own result, or why the opener has to go. */
static int converse(struct guard *guard, const struct errand *errand, struct buffer *reply,
		    int *result)
{
	struct message_header header = { .type = errand->kind, .size = errand->request_size };
	autoclose int fd = -EMFILE; /* the kernel drops a descriptor that does not fit */

	if (message_send(guard->opener.socket, &header, errand->request, errand->fd) < 0)
		return -ECHILD;

	int r = receive(guard, &header, sizeof(header), &fd);

	if (r < 0)
		return r;
	buffer_truncate(reply, 0);
	if (header.size > LARGEST_ERRAND_REPLY ||
	    (header.size && !buffer_extend(reply, header.size)))
		return -ENOMEM;
	r = receive(guard, reply->data, header.size, NULL);
	if (r == 0)
		*result = header.status == ERRAND_GAVE_FD ? TAKE_FD(fd) : header.status;
	return r;
}

int guard_run(struct guard *guard, const struct errand *errand, struct buffer *reply)
{
	AUTO_CLEAR(buffer_clear) struct buffer unwanted = {};
	int r = -ECHILD, result = 0;

	if (is_out_of_time(guard))
		return -ECANCELED;
	if (is_blocked(guard, errand->subject))
		return -ETIMEDOUT;
	/* It may have been killed while it was idle. */
	for (int attempt = 0; attempt < 2 && r == -ECHILD; attempt++) {
		if (!guard->opener.pid && start_opener(guard) < 0)
			return -EAGAIN;
		r = converse(guard, errand, reply ?: &unwanted, &result);
		if (r == -ETIMEDOUT)
			leave_behind(guard, errand->subject);
		else if (r < 0)
			end_opener(guard);
	}
	return r == -ECHILD ? -EAGAIN : r ?: result;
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

uint64_t guard_cpu_ns(const struct guard *guard)
{
	return guard->former_cpu_ns + worker_cpu_ns(guard->opener.pid);
}

uint64_t guard_private_bytes(const struct guard *guard)
{
	uint64_t total = process_private_bytes(guard->opener.pid);

	for (size_t i = 0; i < guard->blocked_count; i++)
		total += process_private_bytes(guard->blocked[i].opener.pid);
	return total;
}
