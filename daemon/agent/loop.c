#include "agent/loop.h"

#include <inttypes.h>
#include <signal.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-event.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"

#define SHUTDOWN_NS (3500 * MILLISECOND_NS) /* the rest of 5 s is for letting go */
#define STUCK_SHUTDOWN_SECONDS 60
#define SWEEP_US 5000000
#define TIMER_SLACK_US 100000
#define PINGS_PER_WATCHDOG 4

DEFINE_CLEANUP(sd_event, sd_event_unref)

/* What blocks is done by a worker, so that the loop always answers. */
struct loop {
	struct daemon *daemon;
	uint64_t tick_us, watchdog_us;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool must_reload, must_stop;
};

enum chore {
	STORE_BATCH,
	RELOAD,
	STOP,
};

static enum chore wait_for_chore(struct loop *loop, uint64_t due_ns)
{
	const struct timespec due = timespec_of(due_ns);

	pthread_mutex_lock(&loop->lock);
	while (!loop->must_stop && !loop->must_reload && monotonic_ns() < due_ns)
		pthread_cond_clockwait(&loop->changed, &loop->lock, CLOCK_MONOTONIC, &due);

	enum chore chore = loop->must_stop ? STOP : loop->must_reload ? RELOAD : STORE_BATCH;

	loop->must_reload = false;
	pthread_mutex_unlock(&loop->lock);
	return chore;
}

static void *work(void *context)
{
	struct loop *loop = context;
	struct daemon *daemon = loop->daemon;

	pthread_setname_np(pthread_self(), "batches");
	for (uint64_t last_ns = daemon->start_ns;;) {
		uint64_t interval_ns = daemon->settings->interval_ns;
		enum chore chore = wait_for_chore(loop, last_ns + interval_ns);

		if (chore == STOP)
			return NULL;
		if (chore == RELOAD) {
			sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
				   (uint64_t)(monotonic_ns() / MICROSECOND_NS));
			daemon_reload(daemon);
			sd_notify(0, "READY=1");
			continue;
		}
		/* After a stall, one long batch and not a burst of empty ones. */
		last_ns += (monotonic_ns() - last_ns) / interval_ns * interval_ns;
		daemon_store_batch(daemon);
	}
}

static void ask_worker(struct loop *loop, bool *request)
{
	pthread_mutex_lock(&loop->lock);
	*request = true;
	pthread_cond_signal(&loop->changed);
	pthread_mutex_unlock(&loop->lock);
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *signal, void *context)
{
	struct loop *loop = context;

	if (signal->ssi_signo != SIGHUP)
		return sd_event_exit(sd_event_source_get_event(source), 0);
	ask_worker(loop, &loop->must_reload);
	return 0;
}

static int on_tick(sd_event_source *source, uint64_t time_us, void *context)
{
	struct loop *loop = context;

	server_sweep(loop->daemon->server);
	if (loop->watchdog_us) {
		uint64_t age_ns = daemon_drain_age_ns(loop->daemon);

		if (age_ns < loop->watchdog_us * MICROSECOND_NS)
			sd_notify(0, "WATCHDOG=1");
		else
			log_error("no samples were drained for %u s; leaving it to the watchdog",
				  (unsigned)(age_ns / SECOND_NS));
	}
	sd_event_source_set_time_relative(source, loop->tick_us);
	return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static const int handled_signals[] = { SIGTERM, SIGINT, SIGHUP };

void loop_block_signals(void)
{
	sigset_t blocked;

	sigemptyset(&blocked);
	for (size_t i = 0; i < ARRAY_SIZE(handled_signals); i++)
		sigaddset(&blocked, handled_signals[i]);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN); /* a limit on file size is then a failed batch */
}

static int make_event_loop(struct loop *loop, sd_event **event)
{
	int result = sd_event_new(event);

	if (sd_watchdog_enabled(0, &loop->watchdog_us) > 0)
		loop->tick_us = MIN(loop->tick_us, loop->watchdog_us / PINGS_PER_WATCHDOG);
	for (size_t i = 0; result >= 0 && i < ARRAY_SIZE(handled_signals); i++)
		result = sd_event_add_signal(*event, NULL, handled_signals[i], on_signal, loop);
	if (result >= 0)
		result = sd_event_add_time_relative(*event, NULL, CLOCK_MONOTONIC, 0,
						    TIMER_SLACK_US, on_tick, loop);
	return MIN(result, 0);
}

int loop_run(struct daemon *daemon, struct problem *problem)
{
	struct loop loop = { daemon, SWEEP_US, .lock = PTHREAD_MUTEX_INITIALIZER,
			     .changed = PTHREAD_COND_INITIALIZER };
	AUTO(sd_event_unref) sd_event *event = NULL;
	pthread_t worker;
	int result = make_event_loop(&loop, &event) ?: -pthread_create(&worker, NULL, work, &loop);

	if (result < 0)
		return problem_set(problem, result, "cannot start the event loop: %m");
	sd_notify(0, "READY=1");
	result = sd_event_loop(event);

	uint64_t deadline_ns = monotonic_ns() + SHUTDOWN_NS;

	sd_notify(0, "STOPPING=1");
	alarm(STUCK_SHUTDOWN_SECONDS);
	daemon_interrupt(daemon);
	ask_worker(&loop, &loop.must_stop);
	pthread_join(worker, NULL);
	daemon_finish(daemon, deadline_ns);
	return result < 0 ? problem_set(problem, result, "the event loop failed: %m") : 0;
}
