#include "agent/session.h"

#include "base/text.h"
#include "doctor/doctor.h"

static bool label_process(void *context, const struct process_facts *facts, struct labels *labels)
{
	struct session *session = context;

	return workload_filter_label(session->filter, facts, labels) &&
	       engine_relabel(session->engine, labels);
}

static struct workload_names names_of(const struct text_list *list)
{
	return (struct workload_names){ text_list_items(list), list->count };
}

struct workload_selection session_selection(const struct settings *settings)
{
	return (struct workload_selection){ names_of(&settings->units),
					    names_of(&settings->containers),
					    names_of(&settings->namespaces),
					    names_of(&settings->pods) };
}

pid_t session_selected_pid(const struct settings *settings, size_t index)
{
	return (pid_t)strtol(settings->pids.items[index], NULL, 10);
}

int session_start(struct engine *engine, const struct settings *settings,
		  const struct recording_options *given, bool lasting, struct session **out,
		  struct problem *problem)
{
	AUTO(session_free) struct session *session = calloc(1, sizeof(*session));
	struct recording_options options = *given;
	struct workload_selection selection = {};
	struct workload_names cgroups = {};
	pid_t pids[LIST_MAX_ITEMS];

	if (!given->pid_count) {
		for (; options.pid_count < settings->pids.count; options.pid_count++)
			pids[options.pid_count] = session_selected_pid(settings, options.pid_count);
		options.pids = pids;
		cgroups = names_of(&settings->cgroups);
		selection = session_selection(settings);
	}
	if (!session || workload_filter_new(engine->workloads, &selection, &session->filter) < 0)
		return problem_set(problem, -ENOMEM, "cannot start a recording: %m");
	if (!lasting && !options.pid_count && !cgroups.count &&
	    workload_filter_cgroups(session->filter, &cgroups, problem) < 0)
		return problem->error;
	if (!given->event_count) {
		options.events = text_list_items(&settings->events);
		options.event_count = settings->events.count;
	}
	options.cgroups = cgroups.items;
	options.cgroup_count = cgroups.count;
	options.frequency = given->frequency ?: (unsigned)settings->frequency;
	options.no_kernel_stacks |= !settings->kernel_stacks;
	options.probe_budget = settings->probe_budget;
	options.labeller = label_process;
	options.labeller_context = session;
	session->engine = engine;

	int result = recording_start(engine->profiler, &options, &session->recording, problem);

	if (result < 0) {
		doctor_explain(problem);
		return result;
	}
	*out = TAKE_PTR(session);
	return 0;
}

void session_free(struct session *session)
{
	if (!session)
		return;
	if (session->recording)
		recording_free(session->recording);
	if (session->filter)
		workload_filter_free(session->filter);
	free(session);
}

static bool lists_equal(const struct text_list *a, const struct text_list *b)
{
	for (size_t i = 0; a->count == b->count && i < a->count; i++)
		if (!text_equal(a->items[i], b->items[i]))
			return false;
	return a->count == b->count;
}

bool session_settings_equal(const struct settings *a, const struct settings *b)
{
	return lists_equal(&a->pids, &b->pids) && lists_equal(&a->cgroups, &b->cgroups) &&
	       lists_equal(&a->units, &b->units) && lists_equal(&a->containers, &b->containers) &&
	       lists_equal(&a->namespaces, &b->namespaces) && lists_equal(&a->pods, &b->pods) &&
	       lists_equal(&a->events, &b->events) && a->frequency == b->frequency &&
	       a->kernel_stacks == b->kernel_stacks && a->probe_budget == b->probe_budget;
}
