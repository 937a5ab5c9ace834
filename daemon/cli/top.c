#include "agent/feed.h"
#include "cli/command.h"
#include "cli/targets.h"
#include "cli/top_screen.h"

struct source {
	struct feed *feed;
	struct targets *targets;
};

static int next_profile(void *context, struct profile **out, struct problem *problem)
{
	struct source *source = context;

	if (targets_have_ended(source->targets))
		return problem_set(problem, -ESRCH, "the process has ended");
	return feed_next(source->feed, out, problem);
}

static void add_selection(struct buffer *out, const char *kind, const struct text_list *names)
{
	for (size_t i = 0; i < names->count; i++)
		buffer_printf(out, "%s%s %s", out->size ? ", " : "", kind, names->items[i]);
}

int command_top(const struct settings *settings)
{
	AUTO_CLEAR(targets_close) struct targets targets = {};
	AUTO_CLEAR(buffer_clear) struct buffer selection = {};
	AUTO(feed_close) struct feed *feed = NULL;
	const struct feed_options options = { .live = true };
	struct problem problem;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) {
		problem_set(&problem, -EINVAL,
			    "top needs a terminal; in a script, use `hostprof record -d 5s`");
		return command_fail(&problem);
	}
	if (targets_open(&targets, settings, &problem) < 0 ||
	    feed_open(settings, &options, &feed, &problem) < 0)
		return command_fail(&problem);
	add_selection(&selection, "process", &settings->pids);
	add_selection(&selection, "cgroup", &settings->cgroups);
	add_selection(&selection, "unit", &settings->units);
	add_selection(&selection, "container", &settings->containers);
	add_selection(&selection, "namespace", &settings->namespaces);
	add_selection(&selection, "pod", &settings->pods);
	if (!selection.size)
		buffer_add_text(&selection,
				feed_descriptor(feed) < 0 ? "the whole host" : "your processes");

	struct source source = { feed, &targets };
	const struct top_feed top_feed = { next_profile, &source };

	return top_run(&top_feed, buffer_text(&selection), &problem) < 0 ? command_fail(&problem)
									 : EXIT_SUCCESS;
}
