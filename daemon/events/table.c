#include "base/text.h"
#include "events/counters.h"
#include "profile/event.h"

int event_plan(const char *event, struct source_plan plans[MAX_SOURCES_PER_EVENT],
	       struct problem *problem)
{
	const char *counter = text_equal(event, EVENT_CPU) ? CLOCK_COUNTER : counter_name(event);

	if (!counter)
		return problem_set(problem, -EINVAL, "there is no event \"%s\"", event);
	plans[0] = (struct source_plan){ &counter_source, counter };
	return 1;
}
