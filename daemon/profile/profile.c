#include "profile/profile.h"

#include <assert.h>

#include "base/array.h"
#include "base/text.h"

static uint32_t add(struct profile *profile, struct intern *table, const void *data, size_t size)
{
	int number = intern_add(table, data, size);

	if (number < 0)
		profile->failed = true;
	return MAX(number, 0);
}

int profile_new(struct profile **out)
{
	AUTO(profile_free) struct profile *profile = calloc(1, sizeof(*profile));

	if (!profile)
		return -ENOMEM;
	profile_add_mapping(profile, "", "");
	profile_add_function(profile, "", "");
	profile_add_stack(profile, NULL, 0);
	profile_add_label_set(profile, NULL, 0);
	if (profile->failed)
		return -ENOMEM;
	*out = TAKE_PTR(profile);
	return 0;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	intern_clear(&profile->strings);
	intern_clear(&profile->mappings);
	intern_clear(&profile->functions);
	intern_clear(&profile->locations);
	intern_clear(&profile->stacks);
	intern_clear(&profile->label_sets);
	intern_clear(&profile->sample_keys);
	free(profile->events);
	free(profile->samples);
	free(profile);
}

int profile_status(const struct profile *profile)
{
	return profile->failed ? -ENOMEM : 0;
}

size_t profile_memory(const struct profile *profile)
{
	return intern_memory(&profile->strings) + intern_memory(&profile->mappings) +
	       intern_memory(&profile->functions) + intern_memory(&profile->locations) +
	       intern_memory(&profile->stacks) + intern_memory(&profile->label_sets) +
	       intern_memory(&profile->sample_keys) +
	       profile->sample_capacity * sizeof(*profile->samples);
}

uint32_t profile_add_bytes(struct profile *profile, const char *text, size_t size)
{
	if (text_is_utf8(text, size))
		return add(profile, &profile->strings, text, size);

	AUTO_CLEAR(buffer_clear) struct buffer repaired = {};

	text_add_repaired(&repaired, text, size);
	profile->failed |= repaired.failed;
	return add(profile, &profile->strings, repaired.data, repaired.size);
}

uint32_t profile_add_string(struct profile *profile, const char *text)
{
	return profile_add_bytes(profile, text, strlen(text));
}

uint32_t profile_copy_string(struct profile *to, const struct profile *from, uint32_t string)
{
	size_t size;
	const char *text = intern_get(&from->strings, string, &size);

	return add(to, &to->strings, text, size);
}

uint32_t profile_add_mapping(struct profile *profile, const char *path, const char *build_id)
{
	struct profile_mapping mapping = { profile_add_string(profile, path),
					   profile_add_string(profile, build_id) };

	return add(profile, &profile->mappings, &mapping, sizeof(mapping));
}

uint32_t profile_add_function(struct profile *profile, const char *name, const char *file)
{
	uint32_t name_string = profile_add_string(profile, name);

	return profile_add_function_of(profile, name_string, profile_add_string(profile, file));
}

uint32_t profile_add_function_of(struct profile *profile, uint32_t name, uint32_t file)
{
	struct profile_function function = { name, file };

	return add(profile, &profile->functions, &function, sizeof(function));
}

uint32_t profile_add_location(struct profile *profile, const struct profile_location *location)
{
	assert(location->line_count >= 1 && location->line_count <= PROFILE_MAX_INLINES);
	return add(profile, &profile->locations, location,
		   offsetof(struct profile_location, lines) +
			   location->line_count * sizeof(location->lines[0]));
}

uint32_t profile_add_frame(struct profile *profile, enum frame_kind kind, const char *name)
{
	struct profile_location location = { .kind = kind, .line_count = 1 };

	location.lines[0].function = profile_add_function(profile, name, "");
	return profile_add_location(profile, &location);
}

uint32_t profile_add_stack(struct profile *profile, const uint32_t *locations, size_t count)
{
	/* After a failure the numbers may refer to nothing. */
	return add(profile, &profile->stacks, locations,
		   profile->failed ? 0 : count * sizeof(*locations));
}

static int compare_keys(const void *left, const void *right)
{
	const struct profile_label *a = left, *b = right;

	return (a->key > b->key) - (a->key < b->key);
}

uint32_t profile_add_label_set(struct profile *profile, struct profile_label *labels, size_t count)
{
	if (count > 1)
		qsort(labels, count, sizeof(*labels), compare_keys);
	return add(profile, &profile->label_sets, labels, count * sizeof(*labels));
}

uint32_t profile_add_labels(struct profile *profile, const struct labels *labels)
{
	struct profile_label set[LABELS_MAX];

	for (size_t i = 0; i < labels->count; i++) {
		set[i].key = profile_add_string(profile, labels->items[i].key);
		set[i].value = profile_add_string(profile, labels->items[i].value);
	}
	return profile_add_label_set(profile, set, labels->count);
}

uint32_t profile_add_event(struct profile *profile, const char *name, uint64_t period)
{
	uint32_t string = profile_add_string(profile, name);

	for (size_t i = 0; i < profile->event_count; i++)
		if (profile->events[i].name == string)
			return i;
	if (ARRAY_RESERVE(profile->events, profile->event_capacity, profile->event_count + 1) < 0) {
		profile->failed = true;
		return 0;
	}
	profile->events[profile->event_count] =
		(struct profile_event){ .name = string, .period = period };
	return profile->event_count++;
}

int64_t saturating_sum(int64_t a, int64_t b)
{
	int64_t sum;

	if (__builtin_add_overflow(a, b, &sum))
		return b > 0 ? INT64_MAX : -INT64_MAX;
	return MAX(sum, -INT64_MAX);
}

void profile_add_sample(struct profile *profile, const struct profile_sample *sample)
{
	if (ARRAY_RESERVE(profile->samples, profile->sample_capacity, profile->sample_count + 1) <
	    0)
		profile->failed = true;
	if (profile->failed)
		return;

	uint32_t number =
		add(profile, &profile->sample_keys, sample, offsetof(struct profile_sample, count));
	struct profile_sample *kept = &profile->samples[number];

	if (profile->failed)
		return;
	if (number == profile->sample_count) {
		*kept = *sample;
		profile->sample_count++;
		return;
	}
	kept->count = saturating_sum(kept->count, sample->count);
	kept->value = saturating_sum(kept->value, sample->value);
}

const char *profile_string(const struct profile *profile, uint32_t string)
{
	return intern_get(&profile->strings, string, NULL);
}

const struct profile_mapping *profile_mapping(const struct profile *profile, uint32_t mapping)
{
	return intern_get(&profile->mappings, mapping, NULL);
}

const struct profile_function *profile_function(const struct profile *profile, uint32_t function)
{
	return intern_get(&profile->functions, function, NULL);
}

const struct profile_location *profile_location(const struct profile *profile, uint32_t location)
{
	return intern_get(&profile->locations, location, NULL);
}

const uint32_t *profile_stack(const struct profile *profile, uint32_t stack, size_t *count)
{
	const uint32_t *locations = intern_get(&profile->stacks, stack, count);

	*count /= sizeof(*locations);
	return locations;
}

const struct profile_label *profile_label_set(const struct profile *profile, uint32_t set,
					      size_t *count)
{
	const struct profile_label *labels = intern_get(&profile->label_sets, set, count);

	*count /= sizeof(*labels);
	return labels;
}

static const char *find_label(const struct profile *profile, uint32_t set, const char *key)
{
	size_t count;
	const struct profile_label *labels = profile_label_set(profile, set, &count);

	for (size_t i = 0; i < count; i++)
		if (text_equal(profile_string(profile, labels[i].key), key))
			return profile_string(profile, labels[i].value);
	return NULL;
}

const char *profile_sample_label(const struct profile *profile, const struct profile_sample *sample,
				 const char *key)
{
	const char *value = find_label(profile, sample->thread, key);

	return value ? value : find_label(profile, sample->process, key);
}

bool profile_stack_is_whole(const struct profile *profile, uint32_t stack)
{
	size_t count;
	const uint32_t *locations = profile_stack(profile, stack, &count);

	return !count || profile_location(profile, locations[count - 1])->kind != FRAME_MARK;
}
