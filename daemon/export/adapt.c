#include "export/adapt.h"

#include <xxhash.h>

#include "base/array.h"
#include "base/text.h"
#include "format/otlp.h"

#define UNKNOWN_SERVICE "unknown_service"
#define TOO_DEEP_FRAME INCOMPLETE_PREFIX "too deep for the backend]"
#define POD_LABEL_PREFIX "k8s.pod.label."

struct label_list {
	struct profile_label items[2 * LABELS_MAX + 2];
	size_t count;
};

struct adapter {
	struct profile *profile;
	const struct backend_type *type;
	bool keep_process_labels;
};

static bool keeps_process_labels(const struct backend_settings *settings)
{
	return backend_type_by_name(settings->type)->labels_make_series
		       ? settings->process_labels
		       : !settings->omit_process_labels;
}

static bool is_process_label(const char *key)
{
	return text_equal(key, LABEL_PID) || text_equal(key, LABEL_THREAD) ||
	       text_equal(key, LABEL_THREAD_ID);
}

static const struct profile_label *find_key(const struct profile_label *labels, size_t count,
					    uint32_t key)
{
	for (size_t i = 0; i < count; i++)
		if (labels[i].key == key)
			return &labels[i];
	return NULL;
}

static void add_once(struct label_list *list, struct profile_label label)
{
	if (list->count < ARRAY_SIZE(list->items) && !find_key(list->items, list->count, label.key))
		list->items[list->count++] = label;
}

static uint32_t respell_key(const struct adapter *adapter, const char *key)
{
	char respelled[LABEL_KEY_SIZE];

	if (!adapter->type->respell_label)
		return profile_add_string(adapter->profile, key);
	text_copy(respelled, sizeof(respelled), key);
	adapter->type->respell_label(respelled);
	return profile_add_string(adapter->profile, respelled);
}

static void add_label(const struct adapter *adapter, struct label_list *list, const char *key,
		      const char *value)
{
	size_t length = strnlen(value, adapter->type->max_label_value ?: SIZE_MAX / 2);

	while ((value[length] & 0xc0) == 0x80)
		length--;
	if (!*key || !length || text_after(key, LABEL_PRIVATE_PREFIX) ||
	    (is_process_label(key) && !adapter->keep_process_labels))
		return;

	uint32_t respelled = respell_key(adapter, key);

	add_once(list, (struct profile_label){
			       respelled, profile_add_bytes(adapter->profile, value, length) });
}

/* Past the limit the pod's own labels, of which there can be any number, are the first to go. */
static uint32_t adapt_set(const struct adapter *adapter, struct label_list *list, uint32_t set,
			  size_t limit)
{
	struct profile *profile = adapter->profile;
	size_t count;
	const struct profile_label *labels = profile_label_set(profile, set, &count);

	for (int of_pod = 0; of_pod <= 1; of_pod++) {
		for (size_t i = 0; i < count; i++) {
			const char *key = profile_string(profile, labels[i].key);

			if ((text_after(key, POD_LABEL_PREFIX) != NULL) == of_pod)
				add_label(adapter, list, key,
					  profile_string(profile, labels[i].value));
		}
	}
	return profile_add_label_set(profile, list->items, MIN(list->count, limit ?: SIZE_MAX));
}

static const char *service_of(const struct profile *profile, uint32_t process)
{
	static const char *const keys[] = { LABEL_SERVICE, LABEL_EXECUTABLE, LABEL_PROCESS };
	const struct profile_sample sample = { .process = process };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const char *name = profile_sample_label(profile, &sample, keys[i]);

		if (name && *name)
			return name;
	}
	return UNKNOWN_SERVICE;
}

static int adapt_labels(const struct adapter *adapter)
{
	struct profile *profile = adapter->profile;
	/* By the set that a sample has, the one that it gets, + 1. */
	autofree uint32_t *processes = calloc(profile->label_sets.count, sizeof(*processes));
	autofree uint32_t *threads = calloc(profile->label_sets.count, sizeof(*threads));
	struct label_list list;

	if (!processes || !threads)
		return -ENOMEM;
	for (size_t i = 0; i < profile->sample_count; i++) {
		struct profile_sample *sample = &profile->samples[i];
		uint32_t *process = &processes[sample->process], *thread = &threads[sample->thread];

		if (!*process) {
			list.count = 0;
			add_label(adapter, &list, LABEL_SERVICE,
				  service_of(profile, sample->process));
			*process = 1 + adapt_set(adapter, &list, sample->process,
						 adapter->type->max_process_labels);
		}
		if (!*thread) {
			list.count = 0;
			*thread = 1 + adapt_set(adapter, &list, sample->thread,
						adapter->type->max_thread_labels);
		}
		sample->process = *process - 1;
		sample->thread = *thread - 1;
	}
	return 0;
}

/* Adds those labels of `set` that are in `other` too, or else those that are not. */
static void add_by_membership(const struct profile *profile, struct label_list *list, uint32_t set,
			      uint32_t other, bool member)
{
	size_t count, other_count;
	const struct profile_label *labels = profile_label_set(profile, set, &count);
	const struct profile_label *others = profile_label_set(profile, other, &other_count);

	for (size_t i = 0; i < count; i++) {
		const struct profile_label *found = find_key(others, other_count, labels[i].key);

		if ((found && found->value == labels[i].value) == member)
			add_once(list, labels[i]);
	}
}

static uint32_t value_in(const struct profile *profile, uint32_t set, uint32_t key)
{
	size_t count;
	const struct profile_label *labels = profile_label_set(profile, set, &count);
	const struct profile_label *found = find_key(labels, count, key);

	return found ? found->value : 0;
}

/* A PID is never the service's, even when the service has only one. */
static uint32_t narrow_shared(struct profile *profile, uint32_t shared, uint32_t process,
			      uint32_t pid_key)
{
	struct label_list both;
	size_t kept = 0;

	both.count = 0;
	add_by_membership(profile, &both, process, shared ?: process, true);
	for (size_t i = 0; i < both.count; i++)
		if (both.items[i].key != pid_key)
			both.items[kept++] = both.items[i];
	return profile_add_label_set(profile, both.items, kept);
}

static int group_by_service(const struct adapter *adapter)
{
	struct profile *profile = adapter->profile;
	uint32_t service_key = respell_key(adapter, LABEL_SERVICE);
	uint32_t pid_key = respell_key(adapter, LABEL_PID);
	/* By the service's name, the labels that all its processes have. */
	autofree uint32_t *shared = calloc(profile->strings.count, sizeof(*shared));

	if (!shared)
		return -ENOMEM;
	for (size_t i = 0; i < profile->sample_count; i++) {
		uint32_t process = profile->samples[i].process;
		uint32_t *set = &shared[value_in(profile, process, service_key)];

		if (!i || process != profile->samples[i - 1].process)
			*set = narrow_shared(profile, *set, process, pid_key);
	}
	for (size_t i = 0; i < profile->sample_count; i++) {
		struct profile_sample *sample = &profile->samples[i];
		uint32_t set = shared[value_in(profile, sample->process, service_key)];
		struct label_list rest;

		rest.count = 0;
		add_by_membership(profile, &rest, sample->thread, set, false);
		add_by_membership(profile, &rest, sample->process, set, false);
		sample->process = set;
		sample->thread = profile_add_label_set(profile, rest.items, rest.count);
	}
	return 0;
}

/* The server would cut the leaf end, which is the one that matters. */
static int limit_depth(struct profile *profile, size_t limit)
{
	autofree uint32_t *cut = calloc(limit, sizeof(*cut));

	if (!cut)
		return -ENOMEM;
	for (size_t i = 0; i < profile->sample_count; i++) {
		size_t depth;
		const uint32_t *stack = profile_stack(profile, profile->samples[i].stack, &depth);

		if (depth <= limit)
			continue;
		memcpy(cut, stack, limit * sizeof(*cut));
		cut[limit - 1] = profile_add_frame(profile, FRAME_MARK, TOO_DEEP_FRAME);
		profile->samples[i].stack = profile_add_stack(profile, cut, limit);
	}
	return 0;
}

static void sort_and_sum(struct profile *profile)
{
	struct profile_sample *samples = profile->samples, *last = samples;

	if (!profile->sample_count)
		return;
	qsort(samples, profile->sample_count, sizeof(*samples), compare_samples);
	for (size_t i = 1; i < profile->sample_count; i++) {
		if (compare_samples(last, &samples[i])) {
			*++last = samples[i];
			continue;
		}
		last->count = saturating_sum(last->count, samples[i].count);
		last->value = saturating_sum(last->value, samples[i].value);
	}
	profile->sample_count = last - samples + 1;
}

int adapt_profile(struct profile *profile, const struct backend_settings *settings)
{
	const struct backend_type *type = backend_type_by_name(settings->type);
	const struct adapter adapter = { profile, type, keeps_process_labels(settings) };

	intern_clear(&profile->sample_keys);

	int error = adapt_labels(&adapter);

	if (error == 0 && type->respell_label)
		error = group_by_service(&adapter);
	if (error == 0 && type->max_depth)
		error = limit_depth(profile, type->max_depth);
	sort_and_sum(profile);
	return error < 0 ? error : profile_status(profile);
}

uint32_t adapt_layout(const struct backend_settings *settings)
{
	char text[128];

	snprintf(text, sizeof(text), "%s %s %d", HOSTPROF_VERSION, settings->type,
		 keeps_process_labels(settings));
	return XXH32(text, strlen(text), 0);
}
