#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "agent/feed.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/child.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/targets.h"
#include "profile/event.h"

#define PROGRESS_STEP_NS (250 * MILLISECOND_NS)
#define COMMAND_GRACE_NS (5 * SECOND_NS)
#define ERASE_LINE "\r\033[K"

enum ending {
	TARGET_ENDED,
	TIME_IS_UP,
	SIGNALLED,
	DAEMON_ENDED,
};

struct recorder {
	const struct settings *settings;
	struct output output, stats;
	struct child child;
	struct targets targets;
	struct feed *feed;
	int signals;
	uint64_t start_ns;
};

static void recorder_clear(struct recorder *recorder)
{
	child_clear(&recorder->child);
	feed_close(recorder->feed);
	targets_close(&recorder->targets);
	output_close(&recorder->output);
	output_close(&recorder->stats);
	close_fd(&recorder->signals);
}

static int open_files(struct recorder *recorder, struct problem *problem)
{
	const struct settings *settings = recorder->settings;

	if (settings->operands.count && settings->pids.count + settings->cgroups.count +
						settings->units.count + settings->containers.count +
						settings->namespaces.count + settings->pods.count)
		return problem_set(
			problem, -EINVAL,
			"both a selection and a command (%s) are given; keep one, and use "
			"-d to limit the time",
			settings->operands.items[0]);

	int result = output_open_profile(&recorder->output, settings, problem);

	if (result == 0 && settings->stats)
		result = output_open(&recorder->stats, settings->stats, problem);
	return result ?: targets_open(&recorder->targets, settings, problem);
}

static int catch_signals(struct recorder *recorder, struct problem *problem)
{
	struct sigaction hangup;
	sigset_t caught;

	sigemptyset(&caught);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGTERM);
	sigaddset(&caught, SIGCHLD);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* nohup */
		sigaddset(&caught, SIGHUP);
	signal(SIGPIPE, SIG_IGN);
	sigprocmask(SIG_BLOCK, &caught, NULL);
	recorder->signals = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
	return recorder->signals < 0 ? problem_set(problem, -errno, "cannot catch signals: %m") : 0;
}

static bool take_signals(struct recorder *recorder)
{
	struct signalfd_siginfo caught;
	bool stop = false;

	while (read(recorder->signals, &caught, sizeof(caught)) == sizeof(caught)) {
		if (caught.ssi_signo == SIGCHLD)
			continue;
		stop = true;
		/* What the terminal sends reaches the command by itself. */
		if (recorder->child.pid && caught.ssi_code != SI_KERNEL)
			kill(recorder->child.pid, (int)caught.ssi_signo);
	}
	return stop;
}

static void show_progress(struct recorder *recorder, uint64_t elapsed_ns)
{
	AUTO(json_decref) json_t *status = feed_status(recorder->feed);
	json_t *taken = json_object_get(json_object_get(status, "samples"), "taken");
	char total[32] = "", samples[48] = "";

	if (recorder->settings->duration_ns)
		snprintf(total, sizeof(total), " of %g",
			 (double)recorder->settings->duration_ns / SECOND_NS);
	if (taken)
		snprintf(samples, sizeof(samples), ", %lld samples", json_integer_value(taken));
	fprintf(stderr, ERASE_LINE "Recording: %.1f%s s%s. Ctrl-C ends it.",
		(double)elapsed_ns / SECOND_NS, total, samples);
}

static enum ending wait_for_ending(struct recorder *recorder, bool with_progress)
{
	uint64_t duration_ns = recorder->settings->duration_ns ?: INT64_MAX;
	struct pollfd watched[] = { { feed_descriptor(recorder->feed), POLLIN },
				    { recorder->signals, POLLIN },
				    { recorder->targets.fd, POLLIN } };

	for (;;) {
		uint64_t elapsed_ns = monotonic_ns() - recorder->start_ns;

		if (take_signals(recorder))
			return SIGNALLED;
		if (recorder->child.pid ? child_wait(&recorder->child, 0)
					: targets_have_ended(&recorder->targets))
			return TARGET_ENDED;
		/* The daemon's clock started a moment before ours. */
		if (elapsed_ns + (watched[0].revents ? SECOND_NS : 0) >= duration_ns)
			return TIME_IS_UP;
		if (watched[0].revents)
			return DAEMON_ENDED;
		if (with_progress)
			show_progress(recorder, elapsed_ns);

		struct timespec wait = timespec_of(MIN(
			duration_ns - elapsed_ns, with_progress ? PROGRESS_STEP_NS : INT64_MAX));

		ppoll(watched, ARRAY_SIZE(watched), &wait, NULL);
	}
}

static enum ending sample(struct recorder *recorder)
{
	/* A command has the terminal to itself. */
	bool with_progress = !recorder->child.pid && isatty(STDERR_FILENO) && log_enabled(LOG_INFO);

	if (!recorder->child.pid && !with_progress && !recorder->settings->duration_ns)
		log_info("recording until SIGINT or SIGTERM%s",
			 recorder->targets.count ? ", or until the process ends" : "");
	recorder->start_ns = monotonic_ns();

	enum ending ending = wait_for_ending(recorder, with_progress);

	if (with_progress)
		fputs(ERASE_LINE, stderr);
	if (ending == DAEMON_ENDED)
		log_warning("the daemon ended the recording: it is stopping, or its "
			    "socket.max_duration has passed");
	return ending;
}

static void explain_emptiness(const struct recorder *recorder, json_t *status, struct buffer *out)
{
	const struct settings *settings = recorder->settings;
	const char *subject = recorder->child.pid                   ? "the command"
			      : engine_samples_whole_host(settings) ? "what was selected"
								    : "the target";
	const char *reason;
	json_t *count;

	json_object_foreach(json_object_get(json_object_get(status, "samples"), "lost"), reason,
			    count) {
		if (json_integer_value(count))
			buffer_printf(out, "%s%s %lld",
				      out->size ? ", " : "every sample was lost: ", reason,
				      json_integer_value(count));
	}
	if (out->size)
		return;
	if (settings->events.count > 1 || !text_equal(settings->events.items[0], EVENT_CPU))
		buffer_printf(out, "%s caused no %s event while it was watched", subject,
			      settings->events.count > 1 ? "such" : settings->events.items[0]);
	else
		buffer_printf(
			out,
			"%s used no CPU, or too little to be seen at %" PRIu64
			" Hz; record for longer, raise -F, or see where it waits with -e off-cpu",
			subject, settings->frequency);
}

static void announce(const struct recorder *recorder, const struct profile *profile,
		     const char *empty_reason)
{
	uint64_t stored = profile->taken - MIN(profile->lost, profile->taken);
	char losses[48] = "";

	if (profile->lost)
		snprintf(losses, sizeof(losses), " (%" PRIu64 " more were lost)", profile->lost);
	if (!profile->sample_count)
		log_warning("the profile is empty: %s", empty_reason);
	else if (recorder->output.path)
		log_info("wrote %" PRIu64 " samples%s to %s", stored, losses,
			 recorder->output.path);
}

static int write_results(struct recorder *recorder, enum ending ending, struct problem *problem)
{
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO_CLEAR(buffer_clear) struct buffer empty_reason = {};
	int result = feed_finish(recorder->feed, &profile, problem);

	/* Only now, since naming the last samples may need the process. */
	if (recorder->child.pid && (ending == TIME_IS_UP || ending == DAEMON_ENDED) &&
	    recorder->settings->duration_ns)
		kill(recorder->child.pid, SIGTERM);
	if (result < 0)
		return result;

	AUTO(json_decref) json_t *status = feed_status(recorder->feed);

	feed_close(TAKE_PTR(recorder->feed));
	explain_emptiness(recorder, status, &empty_reason);

	const struct format_options options = {
		.title = recorder->child.pid ? basename(recorder->child.path) : NULL,
		.empty_reason = buffer_text(&empty_reason),
	};

	result = output_write_profile(&recorder->output, profile, &options, problem);
	if (result == 0 && recorder->settings->stats)
		result = output_write_json(&recorder->stats, status, problem);
	if (result == 0)
		announce(recorder, profile, options.empty_reason);
	return result;
}

static int command_exit_status(struct recorder *recorder, enum ending ending)
{
	struct child *child = &recorder->child;
	bool stopped_by_us =
		ending != TARGET_ENDED && ending != SIGNALLED && recorder->settings->duration_ns;

	while (ending == DAEMON_ENDED && !stopped_by_us && !child_wait(child, PROGRESS_STEP_NS))
		if (take_signals(recorder))
			break;
	if (!child_wait(child, COMMAND_GRACE_NS)) {
		log_warning("the command has not ended, and goes on as process %d", child->pid);
		return EXIT_SUCCESS;
	}
	return stopped_by_us && child->status == STATUS_OF_SIGNAL + SIGTERM ? EXIT_SUCCESS
									    : child->status;
}

static int fail_to_run(const struct problem *problem)
{
	command_fail(problem);
	return problem->error == -ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE;
}

int command_record(const struct settings *settings)
{
	AUTO_CLEAR(recorder_clear) struct recorder recorder = { settings, .signals = -1 };
	struct problem problem;

	if (open_files(&recorder, &problem) < 0)
		return command_fail(&problem);
	if (settings->operands.count &&
	    child_hold(&recorder.child, settings->operands.items, &problem) < 0)
		return fail_to_run(&problem);

	const struct feed_options options = { recorder.child.pid, recorder.child.path };

	if (catch_signals(&recorder, &problem) < 0 ||
	    feed_open(settings, &options, &recorder.feed, &problem) < 0)
		return command_fail(&problem);
	if (recorder.child.pid && child_release(&recorder.child, &problem) < 0)
		return fail_to_run(&problem);

	enum ending ending = sample(&recorder);

	if (write_results(&recorder, ending, &problem) < 0)
		return command_fail(&problem);
	return recorder.child.pid ? command_exit_status(&recorder, ending) : EXIT_SUCCESS;
}
