#include "profile/importer.h"

#include "base/array.h"
#include "base/text.h"

typedef uint32_t copy_function(struct importer *importer, uint32_t number);

static uint32_t copy_once(struct importer *importer, struct importer_memo *memo, uint32_t number,
			  copy_function *copy)
{
	if (ARRAY_RESERVE(memo->numbers, memo->capacity, (size_t)number + 1) < 0) {
		importer->to->failed = true;
		return 0;
	}
	if (!memo->numbers[number])
		memo->numbers[number] = copy(importer, number) + 1;
	return memo->numbers[number] - 1;
}

static uint32_t copy_string(struct importer *importer, uint32_t number)
{
	return profile_copy_string(importer->to, importer->from, number);
}

static uint32_t import_string(struct importer *importer, uint32_t string)
{
	return copy_once(importer, &importer->strings, string, copy_string);
}

static uint32_t copy_named_function(struct importer *importer, uint32_t number)
{
	const struct profile_function *function = profile_function(importer->from, number);
	uint32_t name = import_string(importer, function->name);

	return profile_add_function_of(importer->to, name, import_string(importer, function->file));
}

static uint32_t copy_mapping(struct importer *importer, uint32_t number)
{
	const struct profile *from = importer->from;
	const struct profile_mapping *mapping = profile_mapping(from, number);

	return profile_add_mapping(importer->to, profile_string(from, mapping->path),
				   profile_string(from, mapping->build_id));
}

static uint32_t copy_location(struct importer *importer, uint32_t number)
{
	const struct profile *from = importer->from;
	struct profile_location location;
	size_t size;
	const void *stored = intern_get(&from->locations, number, &size);

	memcpy(&location, stored, size);
	location.mapping = copy_once(importer, &importer->mappings, location.mapping, copy_mapping);
	for (size_t i = 0; i < location.line_count; i++)
		location.lines[i].function =
			copy_once(importer, &importer->functions, location.lines[i].function,
				  copy_named_function);
	return profile_add_location(importer->to, &location);
}

uint32_t import_location(struct importer *importer, uint32_t location)
{
	return copy_once(importer, &importer->locations, location, copy_location);
}

static uint32_t copy_stack(struct importer *importer, uint32_t number)
{
	size_t count;
	const uint32_t *locations = profile_stack(importer->from, number, &count);
	autofree uint32_t *copy = calloc(count + 1, sizeof(*copy));

	if (!copy) {
		importer->to->failed = true;
		return 0;
	}
	for (size_t i = 0; i < count; i++)
		copy[i] = import_location(importer, locations[i]);
	return profile_add_stack(importer->to, copy, count);
}

uint32_t import_stack(struct importer *importer, uint32_t stack)
{
	return copy_once(importer, &importer->stacks, stack, copy_stack);
}

static bool keeps_label(const struct importer *importer, const char *key)
{
	if (importer->drop_private_labels && text_after(key, LABEL_PRIVATE_PREFIX))
		return false;
	for (const char *const *kept = importer->keep_labels; kept && *kept; kept++)
		if (text_equal(*kept, key))
			return true;
	return !importer->keep_labels;
}

static uint32_t copy_label_set(struct importer *importer, uint32_t number)
{
	size_t count, kept = 0;
	const struct profile_label *labels = profile_label_set(importer->from, number, &count);
	autofree struct profile_label *copy = calloc(count + 1, sizeof(*copy));

	if (!copy) {
		importer->to->failed = true;
		return 0;
	}
	for (size_t i = 0; i < count; i++) {
		const char *key = profile_string(importer->from, labels[i].key);

		if (!keeps_label(importer, key))
			continue;
		copy[kept].key = import_string(importer, labels[i].key);
		copy[kept++].value = import_string(importer, labels[i].value);
	}
	return profile_add_label_set(importer->to, copy, kept);
}

uint32_t import_label_set(struct importer *importer, uint32_t set)
{
	return copy_once(importer, &importer->label_sets, set, copy_label_set);
}

void import_sample(struct importer *importer, const struct profile_sample *sample)
{
	const struct profile_event *event = &importer->from->events[sample->event];
	struct profile_sample copy = *sample;

	copy.event = profile_add_event(importer->to, profile_string(importer->from, event->name),
				       event->period);
	copy.stack = import_stack(importer, sample->stack);
	copy.process = import_label_set(importer, sample->process);
	copy.thread = import_label_set(importer, sample->thread);
	profile_add_sample(importer->to, &copy);
}

void importer_clear(struct importer *importer)
{
	free(importer->strings.numbers);
	free(importer->mappings.numbers);
	free(importer->functions.numbers);
	free(importer->locations.numbers);
	free(importer->stacks.numbers);
	free(importer->label_sets.numbers);
	*importer = (struct importer){};
}
