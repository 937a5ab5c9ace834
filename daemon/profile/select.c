#include "profile/select.h"

#include <fnmatch.h>

#include "base/array.h"
#include "base/text.h"
#include "profile/event.h"
#include "profile/importer.h"

#define MAX_KEY_SIZE 512
#define THRESHOLD_ROUNDS 8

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
		if (condition.negated
			    ? value_matches(&condition, profile, sample)
			    : !any_alternative_matches(filter, condition.key, profile, sample))
			return false;
	}
	return true;
}

struct merged_event {
	struct profile *state; /* of a live event: the latest, and the time that it is of */
	int64_t threshold;     /* lighter samples are bundled; 0 until memory runs short */
};

struct profile_merger {
	struct profile_filter filter;
	struct profile *sum;
	struct merged_event *events; /* as those of the sum */
	size_t event_capacity;
	unsigned short random[3];
};

int profile_merger_new(const struct profile_filter *filter, struct profile_merger **out)
{
	AUTO(profile_merger_free) struct profile_merger *merger = calloc(1, sizeof(*merger));

	if (!merger || profile_new(&merger->sum) < 0)
		return -ENOMEM;
	/* Any seed will do, and a fixed one gives the same answer to the same query. */
	memset(merger->random, 0x5a, sizeof(merger->random));
	if (filter)
		merger->filter = *filter;
	*out = TAKE_PTR(merger);
	return 0;
}

void profile_merger_free(struct profile_merger *merger)
{
	if (!merger)
		return;
	for (size_t i = 0; i < merger->event_capacity; i++)
		profile_free(merger->events[i].state);
	free(merger->events);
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

static int64_t weight_of(const struct profile_sample *sample)
{
	return llabs(sample->value ?: sample->count);
}

/*
 * Light samples are gathered into bundles that reach the threshold, and one of each, drawn by
 * weight, stands for it. So totals stay exact, and every stack keeps its expected weight.
 */
static int add_event_samples(struct profile_merger *merger, const struct profile_filter *filter,
			     struct profile *to, const struct profile *from, uint32_t event,
			     int64_t threshold)
{
	AUTO_CLEAR(importer_clear)
	struct importer importer = { .to = to,
				     .from = from,
				     .drop_private_labels = true,
				     .keep_labels = filter->keep_labels };
	struct profile_sample bundle = {};
	int64_t gathered = 0;

	for (size_t i = 0; i < from->sample_count; i++) {
		const struct profile_sample *sample = &from->samples[i];
		int64_t weight = weight_of(sample);

		if (sample->event != event || !profile_filter_takes(filter, from, sample))
			continue;
		if (weight >= threshold) {
			import_sample(&importer, sample);
			continue;
		}

		int64_t count = saturating_sum(bundle.count, sample->count);
		int64_t value = saturating_sum(bundle.value, sample->value);

		gathered = saturating_sum(gathered, weight);
		if (erand48(merger->random) * (double)gathered < (double)weight)
			bundle = *sample;
		bundle.count = count;
		bundle.value = value;
		if (gathered >= threshold) {
			import_sample(&importer, &bundle);
			bundle = (struct profile_sample){};
			gathered = 0;
		}
	}
	if (gathered)
		import_sample(&importer, &bundle);
	return profile_status(to);
}

/* The threshold that leaves about half of an event's samples. */
static int64_t halving_threshold(const struct profile *profile, uint32_t event)
{
	double threshold = 0x1p62;

	for (int round = 0; round < THRESHOLD_ROUNDS; round++) {
		double light_weight = 0, places = 0;

		for (size_t i = 0; i < profile->sample_count; i++) {
			double weight = (double)weight_of(&profile->samples[i]);

			if (profile->samples[i].event != event)
				continue;
			places += weight < threshold ? 0.5 : -0.5;
			light_weight += weight < threshold ? weight : 0;
		}
		if (places > 0)
			threshold = MIN(threshold, light_weight / places);
	}
	return threshold < 0x1p62 ? (int64_t)threshold + 1 : 0;
}

static int thin_out(struct profile_merger *merger)
{
	static const struct profile_filter everything;
	const struct profile *sum = merger->sum;
	AUTO(profile_free) struct profile *thin = NULL;
	int error = profile_new(&thin);

	for (size_t i = 0; i < sum->event_count && error == 0; i++) {
		int64_t *threshold = &merger->events[i].threshold,
			halving = halving_threshold(sum, i);

		*threshold = MAX(*threshold, halving);
		profile_add_event(thin, profile_string(sum, sum->events[i].name),
				  sum->events[i].period);
		error = add_event_samples(merger, &everything, thin, sum, i, *threshold);
	}
	if (error < 0)
		return error;
	cover_time(thin, sum);
	thin->taken = sum->taken;
	thin->lost = sum->lost;
	thin->thinned = true;
	profile_free(merger->sum);
	merger->sum = TAKE_PTR(thin);
	return 0;
}

static int keep_within_memory(struct profile_merger *merger)
{
	size_t limit = merger->filter.max_memory, before = SIZE_MAX;
	int error = 0;

	while (error == 0 && limit && profile_memory(merger->sum) > limit &&
	       merger->sum->sample_count < before) {
		before = merger->sum->sample_count;
		error = thin_out(merger);
	}
	return error;
}

/*
 * A later state replaces an earlier one, while states of one time, as from several hosts, add up.
 * Going by a profile's middle keeps neighbours that overlap by a moment apart.
 */
static int add_state(struct profile_merger *merger, struct profile **state,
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
	return add_event_samples(merger, &merger->filter, *state, from, event, 0);
}

int profile_merger_add(struct profile_merger *merger, const struct profile *profile)
{
	struct profile *sum = merger->sum;
	int error = 0;

	cover_time(sum, profile);
	sum->taken += profile->taken;
	sum->lost += profile->lost;
	sum->thinned |= profile->thinned;
	for (size_t i = 0; i < profile->event_count && error == 0; i++) {
		const char *name = profile_string(profile, profile->events[i].name);

		if (!takes_event(&merger->filter, name))
			continue;

		size_t event = profile_add_event(sum, name, profile->events[i].period);

		if (ARRAY_RESERVE(merger->events, merger->event_capacity, event + 1) < 0)
			error = -ENOMEM;
		else if (event_meaning(name).live)
			error = add_state(merger, &merger->events[event].state, profile, i);
		else
			error = add_event_samples(merger, &merger->filter, sum, profile, i,
						  merger->events[event].threshold);
	}
	return error < 0 ? error : keep_within_memory(merger);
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
	for (size_t i = 0; i < merger->event_capacity; i++)
		if (merger->events[i].state)
			add_all(merger->sum, merger->events[i].state, 1);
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
	difference->thinned = profile->thinned || base->thinned;
	*out = TAKE_PTR(difference);
	return 0;
}
