#include "agent/feed.h"

#include <inttypes.h>
#include <sys/socket.h>

#include "agent/privileges.h"
#include "agent/session.h"
#include "base/clock.h"
#include "base/log.h"
#include "config/quantity.h"
#include "format/batch.h"
#include "serve/client.h"

struct feed {
	const struct settings *settings;
	struct feed_options options;
	struct engine engine;
	struct session *session; /* NULL when the daemon samples */
	int fd;
	json_t *last_status; /* the daemon's */
};

static int open_here(struct feed *feed, struct problem *problem)
{
	const struct recording_options options = { .pids = &feed->options.held,
						   .pid_count = feed->options.held != 0,
						   .after_exec = feed->options.held != 0,
						   .command = feed->options.command };
	int result = engine_start(&feed->engine, feed->settings, problem);

	result = result
			 ?: session_start(&feed->engine, feed->settings, &options, false,
					  &feed->session, problem);
	if (result < 0)
		engine_stop(&feed->engine);
	return result;
}

static void add_number(struct buffer *target, const char *name, uint64_t number)
{
	buffer_printf(target, "&%s=%" PRIu64, name, number);
}

static int ask_daemon(struct feed *feed, struct problem *problem)
{
	AUTO_CLEAR(buffer_clear) struct buffer target = {};
	const struct settings *settings = feed->settings;
	char duration[QUANTITY_TEXT_SIZE];

	if (settings->cgroups.count || settings->units.count || settings->containers.count ||
	    settings->namespaces.count || settings->pods.count)
		return problem_set(
			problem, -EPERM,
			"without privileges, the daemon records only your own processes: "
			"select them with -p or -- COMMAND, or run as root");
	buffer_printf(&target, "/v1/stream?live=%d&kernel_stacks=%d", feed->options.live,
		      settings->kernel_stacks);
	if (feed->options.held) {
		add_number(&target, "pid", feed->options.held);
		add_number(&target, "after_exec", true);
	}
	for (size_t i = 0; i < settings->pids.count; i++)
		client_add_argument(&target, "pid", settings->pids.items[i]);
	for (size_t i = 0; i < settings->events.count; i++)
		client_add_argument(&target, "event", settings->events.items[i]);
	if (settings_has(settings, "frequency"))
		add_number(&target, "frequency", settings->frequency);
	if (settings->duration_ns)
		client_add_argument(&target, "seconds",
				    quantity_format_duration(settings->duration_ns, duration));

	int result = client_request(feed->fd, buffer_text(&target), problem);

	result = result ?: client_read_frame(feed->fd, &target, problem);
	return result < 0 ? result : 0;
}

static bool reach_daemon(struct feed *feed)
{
	close_fd(&feed->fd);
	feed->fd = client_connect(feed->settings->socket.path, NULL);
	if (feed->fd < 0)
		feed->fd = -1;
	return feed->fd >= 0;
}

static bool is_refusal(const struct problem *problem)
{
	return problem->error == -EPERM || problem->error == -EACCES || problem->error == -ENOSYS;
}

int feed_open(const struct settings *settings, const struct feed_options *options,
	      struct feed **out, struct problem *problem)
{
	AUTO(feed_close) struct feed *feed = calloc(1, sizeof(*feed));
	int result = 0;

	if (!feed)
		return problem_set(problem, -ENOMEM, "%m");
	*feed = (struct feed){ settings, *options, .fd = -1 };
	/* A seccomp filter may kill for a mere attempt, so none is made when it cannot succeed. */
	if (privileges_might_suffice() || !reach_daemon(feed)) {
		result = open_here(feed, problem);
		if (result < 0 && !(is_refusal(problem) && reach_daemon(feed)))
			return result;
	}
	if (feed->fd >= 0) {
		log_debug("asking the daemon at %s", settings->socket.path);
		result = ask_daemon(feed, problem);
	}
	if (result == 0)
		*out = TAKE_PTR(feed);
	return result;
}

void feed_close(struct feed *feed)
{
	if (!feed)
		return;
	session_free(feed->session);
	engine_stop(&feed->engine);
	close_fd(&feed->fd);
	json_decref(feed->last_status);
	free(feed);
}

/* Gives the frame's kind. */
static int receive(struct feed *feed, struct profile **out, struct problem *problem)
{
	AUTO_CLEAR(buffer_clear) struct buffer content = {};
	int kind = client_read_frame(feed->fd, &content, problem);

	if (kind == STREAM_ENDED) {
		json_decref(feed->last_status);
		feed->last_status = json_loads(buffer_text(&content), 0, NULL);
	} else if (kind >= 0 && (!out || batch_decode(content.data, content.size, out) < 0)) {
		return problem_set(problem, -EBADMSG,
				   "cannot read the daemon's profile; use the same version as it");
	}
	return kind;
}

static int collect(struct feed *feed, struct profile **out, struct problem *problem)
{
	int result = recording_collect(feed->session->recording, out);

	return result < 0 ? problem_set(problem, result, "cannot collect the samples: %m") : 0;
}

int feed_next(struct feed *feed, struct profile **out, struct problem *problem)
{
	const struct timespec second = timespec_of(SECOND_NS);
	int kind;

	if (feed->session) {
		nanosleep(&second, NULL);
		return collect(feed, out, problem);
	}
	/* The daemon limits the length of one recording. */
	while ((kind = receive(feed, out, problem)) == STREAM_ENDED) {
		if (!reach_daemon(feed))
			return problem_set(problem, -ECONNRESET, "the daemon has stopped");
		if (ask_daemon(feed, problem) < 0)
			return problem->error;
	}
	return kind < 0 ? kind : 0;
}

int feed_finish(struct feed *feed, struct profile **out, struct problem *problem)
{
	if (feed->session) {
		recording_stop(feed->session->recording);
		profiler_await_downloads(feed->engine.profiler);
		return collect(feed, out, problem);
	}
	shutdown(feed->fd, SHUT_WR);

	int kind = receive(feed, out, problem);

	if (kind == STREAM_ENDED)
		return problem_set(problem, -EBADMSG, "the daemon sent no profile; see its log");
	if (kind >= 0)
		receive(feed, NULL, NULL);
	return kind < 0 ? kind : 0;
}

int feed_descriptor(const struct feed *feed)
{
	return feed->fd;
}

json_t *feed_status(struct feed *feed)
{
	struct sample_stats samples = {};

	if (!feed->session)
		return json_incref(feed->last_status);
	recording_stats(feed->session->recording, &samples);
	return status_new(&feed->engine, &samples);
}
