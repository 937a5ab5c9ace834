/* Which sources each event draws on. */
#include "base/array.h"
#include "base/text.h"
#include "events/counters.h"
#include "events/sources.h"
#include "profile/event.h"

static const struct {
	const char *name;
	struct source_plan plans[MAX_SOURCES_PER_EVENT];
} events[] = {
	{ EVENT_CPU, { { &counter_source, CLOCK_COUNTER } } },
	{ "off-cpu", { { &wait_source, "" } } },
	{ "wall", { { &wait_source, "" }, { &counter_source, CLOCK_COUNTER } } },
	{ "alloc", { { &allocation_source, "" } } },
	{ "heap", { { &allocation_source, "" } } },
	{ "mmap", { { &mapping_source, "mmap" } } },
	{ "mmap-live", { { &mapping_source, "mmap" } } },
	{ "mprotect", { { &mapping_source, "mprotect" } } },
};

static const struct {
	const char *prefix, *form;
	const struct source_type *type;
} families[] = {
	{ "tracepoint:", "tracepoint:GROUP:NAME", &tracepoint_source },
	{ "uprobe:", "uprobe:FILE:SYMBOL", &function_source },
};

int event_plan(const char *event, struct source_plan plans[MAX_SOURCES_PER_EVENT],
	       struct problem *problem)
{
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		if (text_equal(event, events[i].name)) {
			memcpy(plans, events[i].plans, sizeof(events[i].plans));
			return plans[1].type ? 2 : 1;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		const char *argument = text_after(event, families[i].prefix);
		const char *colon = argument ? strchr(argument, ':') : NULL;

		if (argument && (!colon || colon == argument || !colon[1]))
			return problem_set(problem, -EINVAL,
					   "the event \"%s\" lacks a part; write it as %s", event,
					   families[i].form);
		plans[0] = (struct source_plan){ families[i].type, argument };
		if (argument)
			return 1;
	}
	plans[0] = (struct source_plan){ &counter_source, counter_name(event) };
	if (plans[0].argument)
		return 1;
	return problem_set(problem, -EINVAL,
			   "there is no event \"%s\"; use cpu, off-cpu, wall, alloc, heap, mmap, "
			   "mmap-live, mprotect, one of perf's such as page-faults or cycles, "
			   "tracepoint:GROUP:NAME or uprobe:FILE:SYMBOL",
			   event);
}
