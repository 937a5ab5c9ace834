#include "profile/select.h"

#include <fnmatch.h>

#include "base/array.h"
#include "base/text.h"
#include "profile/event.h"
#include "profile/importer.h"

#define MAX_KEY_SIZE 512
#define OVERFLOW_FRAME INCOMPLETE_PREFIX "query too large]"

struct condition {
	char key[MAX_KEY_SIZE];
	const char *value;
	bool negated;
};

static bool parse_condition(const char *text, struct condition *condition)
{
	size_t length = strcspn(text, "=");

	if (!text[length])
		return false;
	condition->value = text + length + 1;
	condition->negated = length && text[length - 1] == '!';
	length -= condition->negated;
	if (!length || length >= sizeof(condition->key))
		return false;
	memcpy(condition->key, text, length);
	condition->key[length] = '\0';
	return true;
}

int profile_filter_check(const struct profile_filter *filter, struct problem *problem)
{
	struct condition condition;

	for (size_t i = 0; i < filter->where_count; i++)
		if (!parse_condition(filter->where[i], &condition))
			return problem_set(problem, -EINVAL,
					   "\"%s\" is not a condition; write KEY=VALUE or "
					   "KEY!=VALUE, such as service.name=redis",
					   filter->where[i]);
	return 0;
}

static bool value_matches(const struct condition *condition, const struct profile *profile,
			  const struct profile_sample *sample)
{
	const char *value = profile_sample_label(profile, sample, condition->key);

	if (!value || text_after(condition->key, LABEL_PRIVATE_PREFIX))
		value = "";
	return text_equal(value, condition->value) || fnmatch(condition->value, value, 0) == 0;
}

static bool any_alternative_matches(const struct profile_filter *filter, const char *key,
				    const struct profile *profile,
				    const struct profile_sample *sample)
{
	struct condition other;

	for (size_t i = 0; i < filter->where_count; i++)
		if (parse_condition(filter->where[i], &other) && !other.negated &&
		    text_equal(other.key, key) && value_matches(&other, profile, sample))
			return true;
	return false;
}

static bool takes_event(const struct profile_filter *filter, const char *event)
{
	for (size_t i = 0; i < filter->event_count; i++)
		if (text_equal(filter->events[i], event))
			return true;
	return !filter->event_count;
}

bool profile_filter_takes(const struct profile_filter *filter, const struct profile *profile,
			  const struct profile_sample *sample)
{
	struct condition condition;

	if (!takes_event(filter, profile_string(profile, profile->events[sample->event].name)))
		return false;
	for (size_t i = 0; i < filter->where_count; i++) {
		if (!parse_condition(filter->where[i], &condition))
			return false;
		if (condition.negated ?
			    value_matches(&condition, profile, sample) :
			    !any_alternative_matches(filter, condition.key, profile, sample))
			return false;
	}
	return !filter->allow || filter->allow(filter->allow_context, profile, sample);
}

struct profile_merger {
	struct profile_filter filter;
	struct profile *sum;
	/* By event of the sum: the latest state of each live one, and the time that it is of. */
	struct profile **states;
	size_t state_capacity;
};

int profile_merger_new(const struct profile_filter *filter, struct profile_merger **out)
{
	AUTO(profile_merger_free) struct profile_merger *merger = calloc(1, sizeof(*merger));

	if (!merger || profile_new(&merger->sum) < 0)
		return -ENOMEM;
	if (filter)
		merger->filter = *filter;
	*out = TAKE_PTR(merger);
	return 0;
}

void profile_merger_free(struct profile_merger *merger)
{
	if (!merger)
		return;
	for (size_t i = 0; i < merger->state_capacity; i++)
		profile_free(merger->states[i]);
	free(merger->states);
	profile_free(merger->sum);
	free(merger);
}

static void cover_time(struct profile *to, const struct profile *from)
{
	if (!from->start_ns)
		return;

	uint64_t end = MAX(to->start_ns + to->duration_ns, from->start_ns + from->duration_ns);

	to->start_ns = to->start_ns ? MIN(to->start_ns, from->start_ns) : from->start_ns;
	to->duration_ns = end - to->start_ns;
}

/* Keeps a sample's weight, and its process if that is known already, but adds no new stack. */
static void add_overflow(struct importer *importer, struct profile_sample sample, uint32_t event)
{
	struct profile *to = importer->to;
	uint32_t mark = profile_add_frame(to, FRAME_MARK, OVERFLOW_FRAME);
	const char *name = profile_sample_label(importer->from, &sample, LABEL_PROCESS) ?: "";
	int known_name = intern_find(&to->strings, name, strlen(name));
	struct profile_label label = { profile_add_string(to, LABEL_PROCESS), known_name };

	sample.event = event;
	sample.stack = profile_add_stack(to, &mark, 1);
	sample.process = profile_add_label_set(to, &label, known_name > 0);
	sample.thread = 0;
	profile_add_sample(to, &sample);
}

static int add_event_samples(const struct profile_filter *filter, struct profile *to,
			     const struct profile *from, uint32_t event)
{
	AUTO_CLEAR(importer_clear)
	struct importer importer = { .to = to,
				     .from = from,
				     .drop_private_labels = true,
				     .keep_labels = filter->keep_labels };
	uint32_t own_event = profile_add_event(to, profile_string(from, from->events[event].name),
					       from->events[event].period);

	for (size_t i = 0; i < from->sample_count; i++) {
		const struct profile_sample *sample = &from->samples[i];

		if (sample->event != event || !profile_filter_takes(filter, from, sample))
			continue;
		if (!filter->max_memory || profile_memory(to) < filter->max_memory)
			import_sample(&importer, sample);
		else
			add_overflow(&importer, *sample, own_event);
	}
	return profile_status(to);
}

/*
 * A later state replaces an earlier one, while states of one time, as from several hosts, add up.
 * Going by a profile's middle keeps neighbours that overlap by a moment apart.
 */
static int add_state(const struct profile_filter *filter, struct profile **state,
		     const struct profile *from, uint32_t event)
{
	uint64_t middle = from->start_ns + from->duration_ns / 2;

	if (*state && middle < (*state)->start_ns)
		return 0;
	if (*state && middle > (*state)->start_ns + (*state)->duration_ns)
		profile_free(TAKE_PTR(*state));
	if (!*state && profile_new(state) < 0)
		return -ENOMEM;
	cover_time(*state, from);
	return add_event_samples(filter, *state, from, event);
}

int profile_merger_add(struct profile_merger *merger, const struct profile *profile)
{
	struct profile *sum = merger->sum;
	int error = 0;

	cover_time(sum, profile);
	sum->taken += profile->taken;
	sum->lost += profile->lost;
	for (size_t i = 0; i < profile->event_count && error == 0; i++) {
		const char *name = profile_string(profile, profile->events[i].name);

		if (!takes_event(&merger->filter, name))
			continue;

		size_t event = profile_add_event(sum, name, profile->events[i].period);

		if (!event_meaning(name).live)
			error = add_event_samples(&merger->filter, sum, profile, i);
		else if (ARRAY_RESERVE(merger->states, merger->state_capacity, event + 1) < 0)
			error = -ENOMEM;
		else
			error = add_state(&merger->filter, &merger->states[event], profile, i);
	}
	return error;
}

static int add_all(struct profile *to, const struct profile *from, int sign)
{
	AUTO_CLEAR(importer_clear)
	struct importer importer = { .to = to, .from = from, .drop_private_labels = true };

	for (size_t i = 0; i < from->event_count; i++)
		profile_add_event(to, profile_string(from, from->events[i].name),
				  from->events[i].period);
	for (size_t i = 0; i < from->sample_count; i++) {
		struct profile_sample sample = from->samples[i];

		sample.count *= sign;
		sample.value *= sign;
		import_sample(&importer, &sample);
	}
	return profile_status(to);
}

int profile_merger_finish(struct profile_merger *merger, struct profile **out)
{
	for (size_t i = 0; i < merger->state_capacity; i++)
		if (merger->states[i])
			add_all(merger->sum, merger->states[i], 1);
	if (merger->sum->failed)
		return -ENOMEM;
	*out = TAKE_PTR(merger->sum);
	return 0;
}

int profile_select(const struct profile *profile, const struct profile_filter *filter,
		   struct profile **out)
{
	AUTO(profile_merger_free) struct profile_merger *merger = NULL;
	int error = profile_merger_new(filter, &merger);

	if (error == 0)
		error = profile_merger_add(merger, profile);
	return error < 0 ? error : profile_merger_finish(merger, out);
}

int profile_difference(const struct profile *profile, const struct profile *base,
		       struct profile **out)
{
	AUTO(profile_free) struct profile *difference = NULL;

	if (profile_new(&difference) < 0 || add_all(difference, profile, 1) < 0 ||
	    add_all(difference, base, -1) < 0)
		return -ENOMEM;
	cover_time(difference, profile);
	difference->taken = profile->taken;
	difference->lost = profile->lost;
	*out = TAKE_PTR(difference);
	return 0;
}
