#include "agent/daemon.h"

#include <inttypes.h>
#include <malloc.h>

#include "agent/privileges.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "config/show.h"
#include "profile/event.h"
#include "store/history.h"

#define READY_DRAIN_AGE_NS (10 * SECOND_NS)
#define HEALTHY_DRAIN_AGE_NS (60 * SECOND_NS)
#define LOST_TO_THE_STORE "store_failed"

uint64_t daemon_drain_age_ns(struct daemon *daemon)
{
	struct profiler_stats stats = {};

	profiler_stats(daemon->engine.profiler, &stats);
	return monotonic_ns() - MAX(stats.last_drain_ns, daemon->start_ns);
}

static void read_sample_stats(struct daemon *daemon, struct sample_stats *samples)
{
	uint64_t unstored = daemon->unstored_samples;
	const struct sample_stats store_losses = { .lost = { { LOST_TO_THE_STORE, unstored } } };

	recording_stats(daemon->session->recording, samples);
	sample_stats_add(samples, &daemon->earlier);
	sample_stats_add(samples, &store_losses);
	samples->stored -= MIN(unstored, samples->stored);
}

json_t *daemon_status(struct daemon *daemon)
{
	uint64_t drain_age_ns = daemon_drain_age_ns(daemon);
	uint64_t uptime_ns = monotonic_ns() - daemon->start_ns;
	struct sample_stats samples = {};
	json_t *events = json_array();
	bool needs_timer = false;

	pthread_rwlock_rdlock(&daemon->lock);
	read_sample_stats(daemon, &samples);
	for (size_t i = 0; i < daemon->settings->events.count; i++) {
		json_array_append_new(events, json_string(daemon->settings->events.items[i]));
		needs_timer |= text_equal(daemon->settings->events.items[i], EVENT_CPU);
	}
	pthread_rwlock_unlock(&daemon->lock);

	bool ready = !daemon->stopping && !daemon->collecting_fails &&
		     drain_age_ns < READY_DRAIN_AGE_NS && (samples.cpus || !needs_timer);
	json_t *status = status_new(&daemon->engine, &samples);

	json_object_update_new(
		status,
		json_pack("{sb sb sI sf so s{sI sI} s{ss?}}", "ready", ready, "healthy",
			  drain_age_ns < HEALTHY_DRAIN_AGE_NS, "start_time",
			  (uint64_t)((realtime_ns() - uptime_ns) / SECOND_NS), "uptime_seconds",
			  (double)uptime_ns / SECOND_NS, "events", events, "reloads", "applied",
			  (uint64_t)daemon->reloads, "failed", (uint64_t)daemon->failed_reloads,
			  "http", "address", *daemon->address ? daemon->address : NULL));
	status_add_delivery(status, daemon->store, daemon->exporter);
	return status;
}

static json_t *serve_status(void *daemon)
{
	return daemon_status(daemon);
}

static int serve_recording(void *context, const struct recording_options *options,
			   struct recording **recording, void **handle, struct problem *problem)
{
	struct daemon *daemon = context;
	struct session *session = NULL;

	pthread_rwlock_rdlock(&daemon->lock);

	int result =
		session_start(&daemon->engine, daemon->settings, options, true, &session, problem);

	pthread_rwlock_unlock(&daemon->lock);
	if (result < 0)
		return result;
	*recording = session->recording;
	*handle = session;
	return 0;
}

static void end_served_recording(void *session)
{
	session_free(session);
	malloc_trim(0);
}

static struct store_limits limits_of(const struct settings *settings)
{
	return (struct store_limits){ settings->store.max_size, settings->store.max_age_ns };
}

static int start_standing_session(struct daemon *daemon, const struct settings *settings,
				  struct session **out, struct problem *problem)
{
	return session_start(&daemon->engine, settings, &(struct recording_options){}, true, out,
			     problem);
}

static int start_parts(struct daemon *daemon, struct problem *problem)
{
	const struct server_host host = { daemon, serve_status, serve_recording,
					  end_served_recording };
	const struct settings *settings = daemon->settings;
	const struct store_limits limits = limits_of(settings);
	int result = 0;

	/* Without privileges, their lack is the cause to name, and not the store's directory. */
	if (!privileges_might_suffice())
		result = engine_start(&daemon->engine, settings, problem);
	result = result ?: store_open(settings->store.directory, &limits, &daemon->store, problem);
	result = result ?: server_new(settings, &daemon->server, problem);
	if (result < 0)
		return result;
	text_copy(daemon->address, sizeof(daemon->address), server_address(daemon->server) ?: "");
	if (privileges_drop(settings) < 0)
		log_warning("cannot give up the capabilities that are not needed: %m");
	if (!daemon->engine.profiler)
		result = engine_start(&daemon->engine, settings, problem);
	result = result
			 ?: exporter_start(daemon->store, settings->backends,
					   settings->backend_count, settings->interval_ns,
					   &daemon->exporter, problem);
	result = result ?: start_standing_session(daemon, settings, &daemon->session, problem);
	daemon->start_ns = monotonic_ns();
	return result ?: server_start(daemon->server, &host, problem);
}

int daemon_new(const struct settings *settings, struct daemon **out, struct problem *problem)
{
	AUTO(daemon_free) struct daemon *daemon = calloc(1, sizeof(*daemon));

	if (!daemon)
		return problem_set(problem, -ENOMEM, "%m");
	pthread_rwlock_init(&daemon->lock, NULL);
	daemon->settings = daemon->first_settings = settings;

	int result = start_parts(daemon, problem);

	if (result == 0)
		*out = TAKE_PTR(daemon);
	return result;
}

void daemon_free(struct daemon *daemon)
{
	if (!daemon)
		return;
	server_free(daemon->server);
	session_free(daemon->session);
	if (daemon->exporter)
		exporter_free(daemon->exporter);
	engine_stop(&daemon->engine);
	if (daemon->store)
		store_close(daemon->store);
	settings_free(daemon->reloaded);
	free(daemon);
}

static void store_samples(struct daemon *daemon)
{
	AUTO(profile_free) struct profile *profile = NULL;
	struct problem problem;
	int result = recording_collect(daemon->session->recording, &profile);

	daemon->collecting_fails = result < 0;
	if (result < 0) {
		log_error("cannot collect the samples: %s", strerror(-result));
		return;
	}
	if (history_append(daemon->store, profile, &problem) < 0) {
		daemon->unstored_samples += profile->taken - MIN(profile->lost, profile->taken);
		if (!TAKE(daemon->storing_fails, true))
			log_error("%s; sampling goes on, and what is lost is counted",
				  problem.text);
		return;
	}
	if (TAKE(daemon->storing_fails, false))
		log_info("batches are being stored again");
	exporter_wake(daemon->exporter);
}

void daemon_store_batch(struct daemon *daemon)
{
	store_samples(daemon);
	malloc_trim(0);
}

static void adopt(struct daemon *daemon, struct settings *settings, struct session *session)
{
	const struct store_limits limits = limits_of(settings);
	struct sample_stats ended = {};

	if (session)
		recording_stop(daemon->session->recording);
	daemon_store_batch(daemon); /* under the rules that held when its samples were taken */
	if (session)
		recording_stats(daemon->session->recording, &ended);
	engine_set_labelling(&daemon->engine, settings);
	pthread_rwlock_wrlock(&daemon->lock);
	sample_stats_add(&daemon->earlier, &ended);
	if (session)
		session = TAKE(daemon->session, session);
	daemon->settings = settings;
	pthread_rwlock_unlock(&daemon->lock);
	session_free(session);
	settings_free(TAKE(daemon->reloaded, settings));
	store_set_limits(daemon->store, &limits);
	server_configure(daemon->server, settings);
	settings_apply_logging(settings);
}

void daemon_reload(struct daemon *daemon)
{
	AUTO(settings_free) struct settings *settings = NULL;
	AUTO(session_free) struct session *session = NULL;
	AUTO_CLEAR(buffer_clear) struct buffer waiting = {};
	struct problem problem;
	int result = settings_load(FOR_RUN, daemon->settings->arguments, &settings, &problem);

	/* The old recording goes on until the new one is known to work. */
	if (result == 0 && !session_settings_equal(daemon->settings, settings))
		result = start_standing_session(daemon, settings, &session, &problem);
	result = result
			 ?: exporter_configure(daemon->exporter, settings->backends,
					       settings->backend_count, settings->interval_ns,
					       &problem);
	if (result < 0) {
		log_error("the old settings stay in force: %.*s", (int)strcspn(problem.text, "\n"),
			  problem.text);
		daemon->failed_reloads++;
		return;
	}
	settings_show_needing_restart(daemon->first_settings, settings, &waiting);
	adopt(daemon, TAKE_PTR(settings), TAKE_PTR(session));
	log_info("reloaded the settings");
	if (waiting.size)
		log_warning("these take effect only after a restart: %s", buffer_text(&waiting));
	daemon->reloads++;
}

void daemon_interrupt(struct daemon *daemon)
{
	daemon->stopping = true;
	profiler_hurry(daemon->engine.profiler);
	server_interrupt(daemon->server);
}

void daemon_finish(struct daemon *daemon, uint64_t deadline_ns)
{
	recording_stop(daemon->session->recording);
	daemon_store_batch(daemon);
	server_free(TAKE_PTR(daemon->server));

	uint64_t now = monotonic_ns();

	exporter_finish(daemon->exporter, deadline_ns - MIN(now, deadline_ns));
}
