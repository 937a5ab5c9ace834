#include "base/text.h"
#include "cli/command.h"
#include "config/show.h"
#include "events/source.h"
#include "workload/workloads.h"

/* What only the parts themselves can judge, as far as it does not depend on this host. */
static int check_parts(const struct settings *settings, struct problem *problem)
{
	const struct workloads_options options = {
		.kubernetes = (enum kubernetes_mode)settings->kubernetes.mode,
		.api_url = settings->kubernetes.api_url,
		.pod_label_count = settings->kubernetes.pod_labels.count,
		.opt_in = settings->kubernetes.opt_in,
		.skip_unknown = settings->kubernetes.skip_unknown,
	};
	struct source_plan plans[MAX_SOURCES_PER_EVENT];

	for (size_t i = 0; i < settings->events.count; i++)
		if (event_plan(settings->events.items[i], plans, problem) < 0)
			return problem->error;
	return workloads_check_options(&options, problem);
}

int command_config(const struct settings *settings)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};
	const char *action = settings->operands.count == 1 ? settings->operands.items[0] : "";
	struct problem problem;

	if (text_equal(action, "show")) {
		settings_show(settings, &text);
	} else if (text_equal(action, "check")) {
		if (check_parts(settings, &problem) < 0)
			return command_fail(&problem);
		buffer_printf(&text, "The settings are valid (%s).\n",
			      settings->file ?: "there is no " SETTINGS_DEFAULT_FILE);
	} else {
		problem_set(&problem, -EINVAL, "write `hostprof config check|show [-c FILE]`");
		return command_fail(&problem);
	}
	return command_print(&text);
}
