#include "cli/doctor_process.h"

#include <limits.h>

#include "agent/session.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "doctor/causes.h"

#define MAX_PROC_FILE 65536
#define WATCH_NS (500 * MILLISECOND_NS)
#define IDLE_PERCENT 0.5

struct patient {
	pid_t pid;
	const struct finding_sink *sink;
	char name[64], executable[PATH_MAX];
	struct buffer status, cgroups;
};

static void patient_clear(struct patient *patient)
{
	buffer_clear(&patient->status);
	buffer_clear(&patient->cgroups);
}

static int read_file_of(pid_t pid, const char *name, struct buffer *out)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return file_read(path, MAX_PROC_FILE, out);
}

/* The rest of a line of /proc/PID/status, and all that follows it. */
static const char *status_field(const struct patient *patient, const char *heading)
{
	const char *line = strstr(buffer_text(&patient->status), heading);

	return line ? line + strlen(heading) : "";
}

static bool check_identity(struct patient *patient)
{
	char path[64];

	if (read_file_of(patient->pid, "status", &patient->status) < 0) {
		finding_report(patient->sink, "process", VERDICT_FAILED, NULL,
			       "there is no process %d; give its PID as this PID namespace sees it",
			       patient->pid);
		return false;
	}

	const char *name = status_field(patient, "Name:\t");
	long group = strtol(status_field(patient, "\nTgid:"), NULL, 10);

	if (group != patient->pid) {
		finding_report(patient->sink, "process", VERDICT_FAILED, NULL,
			       "%d is a thread; give its process, %ld", patient->pid, group);
		return false;
	}
	snprintf(patient->name, sizeof(patient->name), "%.*s", (int)strcspn(name, "\n"), name);
	snprintf(path, sizeof(path), "/proc/%d/exe", patient->pid);
	if (readlink(path, patient->executable, sizeof(patient->executable) - 1) > 0)
		finding_report(patient->sink, "process", VERDICT_OK, NULL, "%d (%s) runs %s",
			       patient->pid, patient->name, patient->executable);
	else if (errno == ENOENT)
		finding_report(patient->sink, "process", VERDICT_WARNING, NULL,
			       "%d (%s) runs no program: it is a kernel thread, or has ended",
			       patient->pid, patient->name);
	else
		finding_report(
			patient->sink, "process", VERDICT_FAILED, NULL,
			"%d (%s) is another user's, or is not dumpable; only root can profile it",
			patient->pid, patient->name);
	return true;
}

static void check_file(void *context, const struct file_survey *file)
{
	const struct finding_sink *sink = ((struct patient *)context)->sink;

	if (file->error == -ENOEXEC)
		finding_report(sink, "file", VERDICT_OK, NULL,
			       "%s is not ELF: its names come from a runtime or a perf map",
			       file->path);
	else if (file->error)
		finding_report(sink, "file", VERDICT_WARNING, NULL, "%s cannot be read: %s",
			       file->path, strerror(-file->error));
	else if (!file->has_unwind_data)
		finding_report(sink, "file", VERDICT_WARNING, &cause_no_unwind_data,
			       "%s has no unwind data%s: without frame pointers, stacks end in it",
			       file->path, file->has_symbols ? "" : " and no names");
	else if (!file->has_symbols)
		finding_report(sink, "file", VERDICT_WARNING, &cause_no_symbols,
			       "%s has unwind data but no names%s", file->path,
			       file->has_build_id ? "" : ", and no build ID to find them by");
	else
		finding_report(sink, "file", VERDICT_OK, NULL, "%s has unwind data and names",
			       file->path);
}

static void check_code(struct patient *patient, struct profiler *profiler)
{
	struct runtime_status runtime = {};
	int error = profiler_survey(profiler, patient->pid, check_file, patient, &runtime);

	if (error)
		finding_report(patient->sink, "file", VERDICT_FAILED, NULL,
			       "its mappings cannot be read: %s", strerror(-error));
	else if (runtime.problem[0])
		finding_report(patient->sink, "runtime", VERDICT_WARNING, NULL,
			       "%s has native frames only: %s", runtime.runtime, runtime.problem);
	else if (runtime.runtime[0])
		finding_report(patient->sink, "runtime", VERDICT_OK, NULL, "%s is understood",
			       runtime.runtime);
}

/* As the sampler takes it: the v2 path or, where that is "/", the longest v1 path. */
static const char *read_cgroup(struct patient *patient)
{
	const char *longest = "/";

	read_file_of(patient->pid, "cgroup", &patient->cgroups);
	for (char *rest = (char *)patient->cgroups.data, *line; (line = strsep(&rest, "\n"));) {
		const char *path = strchr(line, '/');

		if (path && path[1] && text_after(line, "0::"))
			return path;
		if (path && strlen(path) > strlen(longest))
			longest = path;
	}
	return longest;
}

static void report_labels(const struct patient *patient, const struct labels *labels)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};

	for (size_t i = 0; i < labels->count; i++)
		buffer_printf(&text, "%s%s=%s", i ? " " : "", labels->items[i].key,
			      labels->items[i].value);
	finding_report(patient->sink, "labels", VERDICT_OK, NULL, "%s", buffer_text(&text));
}

static const char *why_pod_is_out(const struct settings *settings)
{
	if (settings->kubernetes.opt_in)
		return "not opted in";
	return settings->kubernetes.skip_unknown ? "opted out, or is unknown to the API"
						 : "opted out";
}

static void check_rules(struct patient *patient, struct engine *engine,
			const struct settings *settings)
{
	AUTO_CLEAR(labels_clear) struct labels labels = {};
	AUTO(workload_filter_free) struct workload_filter *filter = NULL;
	const struct workload_selection selection = session_selection(settings);
	const struct process_facts facts = {
		.pid = patient->pid,
		.name = patient->name,
		.executable = basename(patient->executable),
		.cgroup = read_cgroup(patient),
	};
	const struct rule *rule;
	char pid[16];

	snprintf(pid, sizeof(pid), "%d", patient->pid);
	labels_set(&labels, LABEL_PID, pid);
	labels_set(&labels, LABEL_PROCESS, facts.name);
	labels_set(&labels, LABEL_EXECUTABLE, facts.executable);

	bool allowed = workloads_label(engine->workloads, &facts, &labels);
	bool selected = workload_filter_new(engine->workloads, &selection, &filter) < 0 ||
			workload_filter_label(filter, &facts, &labels);

	rules_set_labels(&settings->labels, &labels);

	bool included = rules_apply(&settings->rules, &labels, &rule);

	report_labels(patient, &labels);
	if (!allowed)
		finding_report(patient->sink, "rules", VERDICT_FAILED, NULL,
			       "its pod has %s; annotate it " ANNOTATION_PROFILE "=true",
			       why_pod_is_out(settings));
	else if (!included && rule)
		finding_report(patient->sink, "rules", VERDICT_FAILED, NULL,
			       "the rule on line %u of %s excludes it", rule->line, settings->file);
	else if (!included)
		finding_report(patient->sink, "rules", VERDICT_FAILED, NULL,
			       "it matches none of the include rules in %s", settings->file);
	else if (!selected)
		finding_report(patient->sink, "rules", VERDICT_WARNING, NULL,
			       "the daemon leaves it out: it is not among those under `select`");
	else
		finding_report(patient->sink, "rules", VERDICT_OK, NULL, "none excludes it");
}

static void check_activity(const struct patient *patient)
{
	const char *state = status_field(patient, "\nState:\t");
	struct timespec pause = timespec_of(WATCH_NS);
	clockid_t clock;

	if (clock_getcpuclockid(patient->pid, &clock))
		return;

	uint64_t start_ns = monotonic_ns(), before = clock_ns(clock);

	nanosleep(&pause, NULL);

	uint64_t after = clock_ns(clock);
	double percent = 100.0 * (double)(after - before) / (double)(monotonic_ns() - start_ns);

	if (after < before)
		finding_report(patient->sink, "activity", VERDICT_WARNING, NULL,
			       "it has just ended");
	else if (percent < IDLE_PERCENT && *state != 'R')
		finding_report(patient->sink, "activity", VERDICT_WARNING, &cause_idle,
			       "it is %s, so its own CPU profile would be empty or nearly so",
			       *state == 'T' || *state == 't' ? "stopped" : "idle");
	else
		finding_report(patient->sink, "activity", VERDICT_OK, NULL,
			       "it uses %.0f%% of a CPU", percent);
}

void doctor_check_processes(struct engine *engine, const struct settings *settings,
			    const struct finding_sink *sink)
{
	for (size_t i = 0; i < settings->pids.count; i++) {
		AUTO_CLEAR(patient_clear)
		struct patient patient = { .pid = session_selected_pid(settings, i), .sink = sink };

		if (!check_identity(&patient))
			continue;
		if (engine->profiler && patient.executable[0])
			check_code(&patient, engine->profiler);
		if (engine->workloads)
			check_rules(&patient, engine, settings);
		check_activity(&patient);
	}
}
