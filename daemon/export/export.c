#include "export/export.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "export/delivery.h"
#include "export/plan.h"
#include "export/transfer.h"

#define LONGEST_SLEEP_NS (60 * SECOND_NS)

struct exporter {
	struct store *store;
	pthread_t thread;
	bool running;
	atomic_bool pausing;
	uint64_t deadline_ns; /* of exporter_finish(); else 0 */

	/* The thread goes without the lock, since these change only while it is not running. */
	pthread_mutex_t lock;
	CURLM *transfers; /* NULL until there is a backend: TLS costs memory */
	struct delivery *deliveries[EXPORT_MAX_BACKENDS];
	size_t count;
};

static void complete_transfers(CURLM *transfers)
{
	int left;

	libcurl.multi_perform(transfers, &left);
	for (CURLMsg *message; (message = libcurl.multi_info_read(transfers, &left));) {
		void *delivery = NULL;

		libcurl.easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &delivery);
		if (message->msg == CURLMSG_DONE)
			delivery_complete(delivery, message->data.result);
	}
}

static void *deliver(void *context)
{
	struct exporter *exporter = context;

	while (!exporter->pausing) {
		uint64_t due_ns = exporter->deadline_ns ?: NEVER;
		bool all_done = true;

		complete_transfers(exporter->transfers);
		for (size_t i = 0; i < exporter->count; i++) {
			uint64_t next_ns = delivery_advance(exporter->deliveries[i]);

			due_ns = MIN(due_ns, next_ns);
			all_done &= delivery_is_done(exporter->deliveries[i]);
		}

		uint64_t now_ns = monotonic_ns();
		uint64_t sleep_ns = due_ns > now_ns ? MIN(due_ns - now_ns, LONGEST_SLEEP_NS) : 0;

		if (exporter->deadline_ns && (all_done || now_ns >= exporter->deadline_ns))
			break;
		libcurl.multi_poll(exporter->transfers, NULL, 0,
				   (int)howmany(sleep_ns, MILLISECOND_NS), NULL);
	}
	return NULL;
}

/* Transfers stay as they are, so this waits for one step at most, and never for a backend. */
static void pause_thread(struct exporter *exporter)
{
	if (!exporter->running)
		return;
	exporter->pausing = true;
	libcurl.multi_wakeup(exporter->transfers);
	pthread_join(exporter->thread, NULL);
	exporter->pausing = false;
	exporter->running = false;
}

static int resume_thread(struct exporter *exporter)
{
	if (!exporter->count)
		return 0;

	int error = thread_start(&exporter->thread, "export", deliver, exporter);

	exporter->running = error == 0;
	return error;
}

static int prepare_transfers(struct exporter *exporter)
{
	if (exporter->transfers)
		return 0;

	CURLM *transfers = libcurl.multi_init();

	if (!transfers)
		return -ENOMEM;
	/* Backends at one address must not share a connection that stalls. */
	libcurl.multi_setopt(transfers, CURLMOPT_PIPELINING, (long)CURLPIPE_NOTHING);
	libcurl.multi_setopt(transfers, CURLMOPT_MAXCONNECTS, (long)EXPORT_MAX_BACKENDS);
	pthread_mutex_lock(&exporter->lock);
	exporter->transfers = transfers;
	pthread_mutex_unlock(&exporter->lock);
	return 0;
}

/* All that a new configuration needs, made before anything changes. */
struct change {
	struct backend_settings settings[EXPORT_MAX_BACKENDS];
	struct delivery *chosen[EXPORT_MAX_BACKENDS];
	struct delivery *owned[EXPORT_MAX_BACKENDS]; /* the new ones; afterwards, the old */
};

static void change_clear(struct change *change)
{
	for (size_t i = 0; i < EXPORT_MAX_BACKENDS; i++) {
		backend_settings_clear(&change->settings[i]);
		delivery_free(change->owned[i]);
	}
}

static int choose_delivery(struct exporter *exporter, const struct backend_settings *backends,
			   size_t index, struct change *change)
{
	char name[sizeof(((struct backend_status *)NULL)->name)];

	if (prepare_transfers(exporter) < 0 ||
	    backend_settings_copy(&change->settings[index], &backends[index]) < 0)
		return -ENOMEM;
	backend_name(backends, index, name, sizeof(name));
	for (size_t i = 0; i < exporter->count; i++) {
		if (text_equal(delivery_name(exporter->deliveries[i]), name)) {
			change->chosen[index] = exporter->deliveries[i];
			return 0;
		}
	}

	int error = delivery_new(exporter->store, exporter->transfers, name, &change->owned[index]);

	change->chosen[index] = change->owned[index];
	return error;
}

static int replace_deliveries(struct exporter *exporter, const struct backend_settings *backends,
			      size_t count, uint64_t interval_ns)
{
	AUTO_CLEAR(change_clear) struct change change = {};

	for (size_t i = 0; i < count; i++) {
		int error = choose_delivery(exporter, backends, i, &change);

		if (error < 0)
			return error;
	}
	pthread_mutex_lock(&exporter->lock);
	memcpy(change.owned, exporter->deliveries, sizeof(change.owned));
	memcpy(exporter->deliveries, change.chosen, sizeof(change.chosen));
	exporter->count = count;
	for (size_t i = 0; i < count; i++) {
		delivery_configure(change.chosen[i], &change.settings[i], interval_ns);
		for (size_t j = 0; j < EXPORT_MAX_BACKENDS; j++)
			if (change.owned[j] == change.chosen[i])
				change.owned[j] = NULL;
	}
	pthread_mutex_unlock(&exporter->lock);
	return 0;
}

int exporter_configure(struct exporter *exporter, const struct backend_settings *backends,
		       size_t count, uint64_t interval_ns, struct problem *problem)
{
	int error = backend_settings_check_all(backends, count, problem);

	if (error == 0 && count)
		error = libcurl_start(problem);
	if (error < 0)
		return error;
	pause_thread(exporter);
	error = replace_deliveries(exporter, backends, count, interval_ns);

	int thread_error = resume_thread(exporter);

	if (error < 0 || thread_error < 0)
		return problem_set(problem, error ?: thread_error, "cannot start the backends: %m");
	return 0;
}

int exporter_start(struct store *store, const struct backend_settings *backends, size_t count,
		   uint64_t interval_ns, struct exporter **out, struct problem *problem)
{
	AUTO(exporter_free) struct exporter *exporter = malloc(sizeof(*exporter));

	if (!exporter)
		return problem_set(problem, -ENOMEM, "cannot start the backends: %m");
	*exporter = (struct exporter){ .store = store, .lock = PTHREAD_MUTEX_INITIALIZER };

	int error = exporter_configure(exporter, backends, count, interval_ns, problem);

	if (error == 0)
		*out = TAKE_PTR(exporter);
	return error;
}

void exporter_wake(struct exporter *exporter)
{
	pthread_mutex_lock(&exporter->lock);
	if (exporter->transfers)
		libcurl.multi_wakeup(exporter->transfers);
	pthread_mutex_unlock(&exporter->lock);
}

size_t exporter_status(struct exporter *exporter, struct backend_status status[EXPORT_MAX_BACKENDS])
{
	pthread_mutex_lock(&exporter->lock);

	size_t count = exporter->count;

	for (size_t i = 0; i < count; i++)
		delivery_status(exporter->deliveries[i], &status[i]);
	pthread_mutex_unlock(&exporter->lock);
	return count;
}

void exporter_finish(struct exporter *exporter, uint64_t timeout_ns)
{
	uint64_t deadline_ns = monotonic_ns() + timeout_ns;

	pause_thread(exporter);
	exporter->deadline_ns = deadline_ns;
	for (size_t i = 0; i < exporter->count; i++)
		delivery_hurry(exporter->deliveries[i]);
	/* On its own thread still, where a broken connection's SIGPIPE is blocked. */
	if (resume_thread(exporter) == 0 && TAKE(exporter->running, false))
		pthread_join(exporter->thread, NULL);
}

void exporter_free(struct exporter *exporter)
{
	if (!exporter)
		return;
	pause_thread(exporter);
	for (size_t i = 0; i < exporter->count; i++)
		delivery_free(exporter->deliveries[i]);
	if (exporter->transfers)
		libcurl.multi_cleanup(exporter->transfers);
	free(exporter);
}

int backend_probe(const struct backend_settings *settings, struct problem *problem)
{
	AUTO_CLEAR(plan_clear) struct plan plan = {};
	AUTO(transfer_free) struct transfer *transfer = NULL;
	AUTO_CLEAR(verdict_clear) struct verdict verdict = {};
	int error = backend_settings_check(settings, problem) ?: libcurl_start(problem);

	if (error < 0)
		return error;
	if (plan_make_probe(&plan, settings) < 0)
		return problem_set(problem, -ENOMEM, "%m");
	error = transfer_new(settings, plan.requests, &transfer, problem);
	if (error < 0)
		return error;
	transfer_judge(transfer, libcurl.easy_perform(transfer_handle(transfer)), &verdict);
	/* Pyroscope calls an empty request invalid, but only once it has let it in. */
	if (verdict.outcome == OUTCOME_ACCEPTED ||
	    strstr(buffer_text(&verdict.reason), "no profiles received"))
		return 0;
	return problem_set(problem, verdict.outcome == OUTCOME_UNAUTHORIZED ? -EACCES : -ECOMM,
			   "%.500s", buffer_text(&verdict.reason));
}
