/* Usage by service over time, and the events and labels that there are to choose from. */
#include <math.h>

#include "base/array.h"
#include "base/json.h"
#include "base/text.h"
#include "format/sample_type.h"
#include "serve/query.h"
#include "serve/routes.h"

#define DEFAULT_RANGE_NS (3600 * SECOND_NS)
#define DEFAULT_BUCKETS 120
#define MOST_BUCKETS 1000
#define MOST_SERIES 512
#define SHOWN_SERIES 12
#define MOST_LABEL_KEYS 64
#define MOST_LABEL_VALUES 100
#define OTHERS 0 /* the series named "" */

struct series {
	uint32_t name;
	double total, in_batch;
	double *values;
};

struct timeline {
	struct query query;
	struct event_meaning event;
	uint64_t step_ns;
	size_t buckets;
	struct intern names;
	struct series series[MOST_SERIES];
	double lost[MOST_BUCKETS];
	json_t *events; /* objects serve as sets */
	json_t *labels;
};

static void timeline_free(struct timeline *timeline)
{
	for (size_t i = 0; i < timeline->names.count; i++)
		free(timeline->series[i].values);
	intern_clear(&timeline->names);
	json_decref(timeline->events);
	json_decref(timeline->labels);
	free(timeline);
}
DEFINE_CLEANUP(struct timeline, timeline_free)

static struct series *series_named(struct timeline *timeline, const char *name)
{
	int number = timeline->names.count < MOST_SERIES
			     ? intern_add(&timeline->names, name, strlen(name))
			     : intern_find(&timeline->names, name, strlen(name));

	number = MAX(number, OTHERS);

	struct series *series = &timeline->series[number];

	series->name = number;
	series->values = series->values ?: calloc(timeline->buckets, sizeof(double));
	return series->values ? series : NULL;
}

static void note_labels(struct timeline *timeline, const struct profile *batch, uint32_t set)
{
	size_t count;
	const struct profile_label *labels = profile_label_set(batch, set, &count);

	for (size_t i = 0; i < count; i++) {
		const char *key = profile_string(batch, labels[i].key);

		if (text_after(key, LABEL_PRIVATE_PREFIX) || text_equal(key, LABEL_THREAD_ID))
			continue;
		if (!json_object_get(timeline->labels, key) &&
		    json_object_size(timeline->labels) < MOST_LABEL_KEYS)
			json_object_set_new(timeline->labels, key, json_object());

		json_t *values = json_object_get(timeline->labels, key);

		if (json_object_size(values) < MOST_LABEL_VALUES)
			json_object_set_new(values, profile_string(batch, labels[i].value),
					    json_null());
	}
}

/* Shares an amount among the buckets that its batch overlaps. What is live is averaged. */
static void spread(const struct timeline *timeline, const struct profile *batch, double amount,
		   bool live, double *buckets)
{
	uint64_t since = timeline->query.since_ns, step = timeline->step_ns;
	uint64_t length = batch->duration_ns ?: 1, end = batch->start_ns + length;

	for (uint64_t at = MAX(batch->start_ns, since); at < end;) {
		uint64_t bucket = (at - since) / step, next = MIN(end, since + (bucket + 1) * step);

		if (bucket >= timeline->buckets)
			break;
		buckets[bucket] += amount * (double)(next - at) / (double)(live ? step : length);
		at = next;
	}
}

static int add_batch(void *context, const struct profile *batch)
{
	struct timeline *timeline = context;
	autofree bool *noted = calloc(batch->label_sets.count, sizeof(bool));

	for (size_t i = 0; i < batch->event_count; i++) {
		const char *event = profile_string(batch, batch->events[i].name);

		/* A uprobe's name tells which program the operator is watching. */
		if (timeline->query.request->caller.host_root || !text_after(event, "uprobe:"))
			json_object_set_new(timeline->events, event, json_null());
	}
	for (size_t i = 0; i < batch->sample_count; i++) {
		const struct profile_sample *sample = &batch->samples[i];

		if (!profile_filter_takes(&timeline->query.filter, batch, sample))
			continue;

		const char *name = profile_sample_label(batch, sample, LABEL_SERVICE)
					   ?: profile_sample_label(batch, sample, LABEL_PROCESS);
		struct series *series = series_named(timeline, name ?: "");

		if (!series || !noted)
			return -ENOMEM;
		series->in_batch += (double)sample->value;
		if (!TAKE(noted[sample->process], true))
			note_labels(timeline, batch, sample->process);
		if (!TAKE(noted[sample->thread], true))
			note_labels(timeline, batch, sample->thread);
	}
	for (size_t i = 0; i < timeline->names.count; i++) {
		struct series *series = &timeline->series[i];

		series->total += series->in_batch;
		if (series->in_batch > 0)
			spread(timeline, batch, series->in_batch, timeline->event.live,
			       series->values);
		series->in_batch = 0;
	}
	spread(timeline, batch, (double)batch->lost, false, timeline->lost);
	return 0;
}

/* Rounds the running sum, so that the values still add up. */
static json_t *values_json(const double *values, size_t count)
{
	json_t *list = json_array();
	double sum = 0;

	for (size_t i = 0; i < count; i++) {
		json_array_append_new(list,
				      json_integer(llround(round(sum + values[i]) - round(sum))));
		sum += values[i];
	}
	return list;
}

static int heavier_first(const void *a, const void *b)
{
	const struct series *left = a, *right = b;

	return (left->total < right->total) - (left->total > right->total);
}

static void append_series(const struct timeline *timeline, const struct series *series,
			  json_t *list)
{
	if (series->total > 0)
		json_array_append_new(
			list, json_pack("{ss so}", "name",
					intern_get(&timeline->names, series->name, NULL), "values",
					values_json(series->values, timeline->buckets)));
}

static json_t *series_json(struct timeline *timeline)
{
	struct series *others = &timeline->series[OTHERS], *named = others + 1;
	size_t count = timeline->names.count - 1;
	json_t *list = json_array();

	qsort(named, count, sizeof(*named), heavier_first);
	for (size_t i = 0; i < MIN(count, SHOWN_SERIES); i++)
		append_series(timeline, &named[i], list);
	for (size_t i = SHOWN_SERIES; i < count; i++) {
		others->total += named[i].total;
		for (size_t bucket = 0; bucket < timeline->buckets; bucket++)
			others->values[bucket] += named[i].values[bucket];
	}
	append_series(timeline, others, list);
	return list;
}

static json_t *keys_json(json_t *set)
{
	json_t *list = json_array(), *nothing;
	const char *key;

	json_object_foreach(set, key, nothing)
		json_array_append_new(list, json_string(key));
	return list;
}

static json_t *timeline_json(struct timeline *timeline)
{
	const struct query *query = &timeline->query;
	json_t *labels = json_object(), *values;
	const char *key;

	json_object_foreach(timeline->labels, key, values)
		json_object_set_new(labels, key, keys_json(values));
	return json_pack(
		"{sf sf sf ss ss so so so so}", "since", (double)query->since_ns / SECOND_NS,
		"until", (double)query->until_ns / SECOND_NS, "step",
		(double)timeline->step_ns / SECOND_NS, "event", query->events.items[0], "unit",
		unit_name(timeline->event.unit), "events", keys_json(timeline->events), "labels",
		labels, "series", series_json(timeline), "lost",
		values_json(timeline->lost, timeline->buckets));
}

static int plan(struct request *request, struct timeline *timeline)
{
	static const char *const known[] = { "since", "until", "event", "where", "buckets", NULL };
	struct query *query = &timeline->query;
	uint64_t buckets = DEFAULT_BUCKETS;
	int result = request_check_arguments(request, known) ?: query_parse(request, query);

	result = result ?: request_number(request, "buckets", 1, MOST_BUCKETS, &buckets);
	if (result < 0)
		return result;

	const char *event = query->events.items[0];

	if (query->events.count > 1 || !text_is_utf8(event, strlen(event)))
		return problem_set(&request->problem, -EINVAL,
				   "a timeline is of one event; name one");
	query->until_ns = query->until_ns ?: MAX(query->now_ns, query->since_ns + 1);
	if (!request_argument(request, "since"))
		query->since_ns = query->until_ns - MIN(query->until_ns, DEFAULT_RANGE_NS);

	uint64_t range_ns = query->until_ns - query->since_ns;

	timeline->event = event_meaning(event);
	timeline->step_ns = MAX(howmany(range_ns, buckets), request->service->interval_ns);
	timeline->buckets = howmany(range_ns, timeline->step_ns);
	timeline->events = json_object();
	timeline->labels = json_object();
	if (!series_named(timeline, "") || !timeline->names.count)
		return problem_set(&request->problem, -ENOMEM, "%m");
	return 0;
}

int route_timeline(struct request *request)
{
	AUTO(timeline_free) struct timeline *timeline = calloc(1, sizeof(*timeline));

	if (!timeline)
		return problem_set(&request->problem, -ENOMEM, "%m");

	int result = plan(request, timeline) ?: query_visit(&timeline->query, add_batch, timeline);

	if (result < 0)
		return result;

	AUTO(json_decref) json_t *json = timeline_json(timeline);

	return request_reply_json(request, json);
}
