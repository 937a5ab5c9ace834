/* `hostprof doctor`: tries what `run` would do, and says what stands in the way. */
#include "doctor/doctor.h"
#include "agent/engine.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/url.h"
#include "cli/command.h"
#include "cli/doctor_process.h"
#include "cli/output.h"
#include "doctor/diagnosis.h"
#include "profile/event.h"
#include "serve/client.h"

#define TRIAL_FREQUENCY 499
#define TRIAL_CPU_NS (100 * MILLISECOND_NS)

struct checkup {
	const struct settings *settings;
	struct host host;
	struct engine engine;
	struct finding_sink sink;
	json_t *findings; /* NULL for text, which is printed as it comes */
	bool failed, unwritten;
};

static void take(void *context, const struct finding *finding)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};
	struct checkup *checkup = context;

	checkup->failed |= finding->verdict == VERDICT_FAILED;
	if (checkup->findings) {
		json_array_append_new(checkup->findings, finding_to_json(finding));
		return;
	}
	finding_add_text(finding, &text);
	checkup->unwritten = checkup->unwritten || command_print(&text) != EXIT_SUCCESS;
}

static void check(struct checkup *checkup, const char *name,
		  bool (*diagnose)(const struct host *, struct finding *), const char *all_well)
{
	struct finding finding = { .check = name };

	if (!diagnose(&checkup->host, &finding))
		finding_set(&finding, VERDICT_OK, NULL, "%s", all_well);
	take(checkup, &finding);
}

static void report_refusal(struct checkup *checkup, const char *name, const struct problem *problem)
{
	struct finding found = {};
	int first_line = (int)strcspn(problem->text, "\n");

	if (diagnose_refusal(&checkup->host, problem, &found))
		finding_report(&checkup->sink, name, VERDICT_FAILED, found.cause, "%s (%.*s)",
			       found.text, first_line, problem->text);
	else
		finding_report(&checkup->sink, name, VERDICT_FAILED, NULL, "%s", problem->text);
}

static bool check_kernel(struct checkup *checkup)
{
	struct finding finding = { .check = "kernel" };

	if (!diagnose_kernel(&checkup->host, &finding))
		finding_set(&finding, VERDICT_OK, NULL, "Linux %s", checkup->host.release);
	else if (checkup->settings->allow_unsafe_kernel)
		finding.verdict = VERDICT_WARNING;
	take(checkup, &finding);
	return finding.verdict != VERDICT_FAILED;
}

static bool daemon_answers(const char *path)
{
	struct problem problem;
	autoclose int fd = path ? client_connect(path, &problem) : -1;

	return fd >= 0 && client_request(fd, "/v1/status", &problem) == 0;
}

/* Whether this process can sample by itself. One that cannot needs nothing, if a daemon can. */
static bool check_privileges(struct checkup *checkup)
{
	const char *path = checkup->settings->socket.path;
	struct finding finding = { .check = "privileges" };
	bool refused = diagnose_privileges(&checkup->host, &finding);
	bool served = daemon_answers(path);

	if (!refused)
		finding_set(&finding, VERDICT_OK, NULL, "this process may load BPF programs");
	else if (served)
		finding_set(&finding, VERDICT_OK, NULL,
			    "none are needed to profile your own processes, since a daemon runs");
	take(checkup, &finding);
	if (served)
		finding_report(&checkup->sink, "daemon", VERDICT_OK, NULL, "one answers at %s",
			       path);
	return !refused;
}

static int record_self(struct checkup *checkup, const char *event, struct recording **out)
{
	pid_t self = getpid();
	const struct recording_options options = {
		.pids = &self,
		.pid_count = 1,
		.events = &event,
		.event_count = 1,
		.frequency = TRIAL_FREQUENCY,
		.no_kernel_stacks = !checkup->settings->kernel_stacks,
	};
	struct problem problem;
	int error = recording_start(checkup->engine.profiler, &options, out, &problem);

	if (error)
		report_refusal(checkup, text_equal(event, EVENT_CPU) ? "sampling" : "event",
			       &problem);
	return error;
}

static bool check_sampling(struct checkup *checkup)
{
	AUTO(recording_free) struct recording *recording = NULL;
	AUTO(profile_free) struct profile *profile = NULL;
	struct sample_stats stats;
	int64_t all = 0, whole = 0;

	if (record_self(checkup, EVENT_CPU, &recording) < 0)
		return false;
	for (uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + TRIAL_CPU_NS;
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		continue;
	recording_stats(recording, &stats);
	recording_stop(recording);

	size_t count = recording_collect(recording, &profile) < 0 ? 0 : profile->sample_count;

	for (size_t i = 0; i < count; i++) {
		const struct profile_sample *sample = &profile->samples[i];

		all += sample->count;
		whole += profile_stack_is_whole(profile, sample->stack) ? sample->count : 0;
	}
	finding_report(
		&checkup->sink, "sampling", whole ? VERDICT_OK : VERDICT_FAILED, NULL,
		"timers run on %u CPUs; of %lld samples of this process, %lld have whole stacks%s",
		stats.cpus, (long long)all, (long long)whole,
		whole ? "" : "; `hostprof record -v --stats FILE` shows why");
	return true;
}

static void check_events(struct checkup *checkup)
{
	const struct text_list *events = &checkup->settings->events;

	for (size_t i = 0; i < events->count; i++) {
		AUTO(recording_free) struct recording *recording = NULL;

		if (!text_equal(events->items[i], EVENT_CPU) &&
		    record_self(checkup, events->items[i], &recording) == 0)
			finding_report(&checkup->sink, "event", VERDICT_OK, NULL,
				       "%s can be recorded", events->items[i]);
	}
}

static void check_pods(struct checkup *checkup)
{
	struct workloads_status status;

	workloads_status(checkup->engine.workloads, &status);
	if (status.last_error[0])
		finding_report(&checkup->sink, "kubernetes", VERDICT_WARNING, NULL, "%s",
			       status.last_error);
	else if (status.lists || status.pods)
		finding_report(&checkup->sink, "kubernetes", VERDICT_OK, NULL,
			       "%llu pods are known from %s", (unsigned long long)status.pods,
			       status.lists ? "the API"
					    : "the kubelet's logs, without annotations");
}

static void check_profiler(struct checkup *checkup)
{
	const struct settings *settings = checkup->settings;
	struct problem problem;

	check(checkup, "processes", diagnose_pid_namespace, "all of the host's are visible");
	check(checkup, "files", diagnose_file_access, "other users' programs can be read");
	if (settings->kernel_stacks)
		check(checkup, "kernel names", diagnose_kernel_names,
		      "/proc/kallsyms shows addresses");
	if (engine_start(&checkup->engine, settings, &problem) < 0) {
		report_refusal(checkup, checkup->engine.profiler ? "kubernetes" : "sampling",
			       &problem);
		return;
	}
	if (check_sampling(checkup))
		check_events(checkup);
	check_pods(checkup);
}

static void check_backends(struct checkup *checkup)
{
	for (size_t i = 0; i < checkup->settings->backend_count; i++) {
		const struct backend_settings *backend = &checkup->settings->backends[i];
		AUTO_CLEAR(buffer_clear) struct buffer url = {};
		struct problem problem;
		int error = backend_probe(backend, &problem);

		url_redact(&url, backend->url);
		finding_report(&checkup->sink, "backend", error ? VERDICT_FAILED : VERDICT_OK, NULL,
			       "%s at %s: %s", backend->name ?: backend->type, buffer_text(&url),
			       error ? problem.text : "takes profiles");
	}
}

int command_doctor(const struct settings *settings)
{
	struct checkup checkup = { .settings = settings, .sink = { take, &checkup } };
	struct output output = { .fd = STDOUT_FILENO };
	struct problem problem;

	/* The parts' own warnings would repeat the findings. */
	if (!settings->verbose)
		log_configure(LOG_ERR, (enum log_format)settings->log.format);
	checkup.findings = settings->json ? json_array() : NULL;
	host_read(&checkup.host);

	bool safe = check_kernel(&checkup);

	if (check_privileges(&checkup) && safe)
		check_profiler(&checkup);
	check_backends(&checkup);
	doctor_check_processes(&checkup.engine, settings, &checkup.sink);
	engine_stop(&checkup.engine);

	json_auto_t *answer =
		json_pack("{sb so?}", "ok", !checkup.failed, "checks", checkup.findings);

	if (settings->json && output_write_json(&output, answer, &problem) < 0)
		return command_fail(&problem);
	return checkup.failed || checkup.unwritten ? EXIT_FAILURE : EXIT_SUCCESS;
}
