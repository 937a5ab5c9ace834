/* Profiles for tests: seeded random ones, and a digest that covers all there is to one. */
#pragma once

#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "format/format.h"
#include "random.h"
#include "unit.h"

#define SOME_TIME_NS (1700000000 * SECOND_NS)
#define OWNER_SECRET "4026531836:77:1"

static inline uint32_t random_location(struct profile *profile, uint64_t *seed)
{
	static const char *const stems[] = { "work",        "a;b c",   "line\nbreak",
					     "caf\xc3\xa9", "bad\xff", "\x1b[31m" };
	static const uint8_t kinds[] = { FRAME_NATIVE, FRAME_KERNEL, FRAME_JAVA, FRAME_PYTHON };
	struct profile_location location = { .kind = kinds[random_below(seed, ARRAY_SIZE(kinds))] };
	char name[64];

	location.line_count = 1 + random_below(seed, 3);
	if (location.kind == FRAME_NATIVE) {
		location.address = (uint64_t)random_below(seed, 1000) << random_below(seed, 30);
		location.mapping = random_below(seed, 2)
					   ? profile_add_mapping(profile, "/bin/app", "00ff")
					   : profile_add_mapping(profile, "/lib/libc.so.6", "");
	}
	for (size_t i = 0; i < location.line_count; i++) {
		const char *stem = stems[random_below(seed, ARRAY_SIZE(stems))];

		snprintf(name, sizeof(name), "%s%u", stem, random_below(seed, 40));
		location.lines[i].function = profile_add_function(profile, name, i ? "" : "x.c");
		location.lines[i].line = random_below(seed, 500);
	}
	return profile_add_location(profile, &location);
}

/* Keys and values in turn, up to a NULL. */
static inline uint32_t label_set(struct profile *profile, const char *const *pairs)
{
	AUTO_CLEAR(labels_clear) struct labels labels = {};

	for (; *pairs; pairs += 2)
		assert_int_equal(labels_set(&labels, pairs[0], pairs[1]), 0);
	return profile_add_labels(profile, &labels);
}
#define LABEL_SET(profile, ...) label_set(profile, (const char *const[]){ __VA_ARGS__, NULL })

static inline struct profile *empty_profile(uint64_t start_ns)
{
	struct profile *profile = NULL;

	assert_int_equal(profile_new(&profile), 0);
	profile->start_ns = start_ns;
	profile->duration_ns = 10 * SECOND_NS;
	return profile;
}

/* It has the first `event_count` of five events. */
static inline struct profile *random_profile(uint64_t seed, size_t event_count, size_t samples)
{
	static const char *const events[] = { "cpu", "off-cpu", "heap", "page-faults", "alloc" };
	static const char *const names[] = { "web", "db; x", "job\t1" };
	struct profile *profile = empty_profile(SOME_TIME_NS);
	uint32_t locations[200], stack[60];

	profile->taken = 100 + random_below(&seed, 1000);
	profile->lost = random_below(&seed, 100);
	for (size_t i = 0; i < event_count; i++)
		profile_add_event(profile, events[i], i ? 0 : 10 * MILLISECOND_NS);
	for (size_t i = 0; i < ARRAY_SIZE(locations); i++)
		locations[i] = random_location(profile, &seed);
	for (size_t i = 0; i < samples; i++) {
		size_t depth = random_below(&seed, ARRAY_SIZE(stack));
		const char *name = names[random_below(&seed, ARRAY_SIZE(names))];
		struct profile_sample sample = { .event = random_below(&seed, event_count) };

		for (size_t j = 0; j < depth; j++)
			stack[j] = locations[random_below(&seed, ARRAY_SIZE(locations))];
		if (!random_below(&seed, 10))
			stack[depth++] = profile_add_frame(profile, FRAME_MARK, "[incomplete: x]");
		sample.stack = profile_add_stack(profile, stack, depth);
		sample.process = LABEL_SET(profile, LABEL_PROCESS, name, LABEL_SERVICE, name,
					   LABEL_HOST, "host", LABEL_OWNER_NAMESPACES, OWNER_SECRET,
					   LABEL_PID, random_below(&seed, 2) ? "7" : "8");
		sample.thread = LABEL_SET(profile, LABEL_THREAD, names[random_below(&seed, 2)]);
		sample.count = 1 + random_below(&seed, 300);
		sample.value = sample.event == 3 ? sample.count
						 : (int64_t)random_below(&seed, INT32_MAX) << 8;
		profile_add_sample(profile, &sample);
	}
	assert_int_equal(profile_status(profile), 0);
	return profile;
}

static inline uint64_t digest_of_text(uint64_t digest, const char *text)
{
	do
		digest = (digest ^ (uint8_t)*text) * 1099511628211ULL;
	while (*text++);
	return digest;
}

static inline uint64_t digest_of_labels(const struct profile *profile, uint32_t set)
{
	size_t count;
	const struct profile_label *labels = profile_label_set(profile, set, &count);
	uint64_t sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += digest_of_text(digest_of_text(1, profile_string(profile, labels[i].key)),
				      profile_string(profile, labels[i].value));
	return sum;
}

static inline uint64_t digest_of_stack(const struct profile *profile, uint32_t number)
{
	size_t depth;
	const uint32_t *stack = profile_stack(profile, number, &depth);
	uint64_t digest = 1;

	for (size_t i = 0; i < depth; i++) {
		const struct profile_location *location = profile_location(profile, stack[i]);
		const struct profile_mapping *mapping = profile_mapping(profile, location->mapping);

		digest += location->address * 32 + location->kind * 2ULL + location->unnamed;
		digest = digest_of_text(digest, profile_string(profile, mapping->path));
		digest = digest_of_text(digest, profile_string(profile, mapping->build_id));
		for (size_t j = 0; j < location->line_count; j++) {
			const struct profile_function *function =
				profile_function(profile, location->lines[j].function);

			digest += location->lines[j].line;
			digest = digest_of_text(digest, profile_string(profile, function->name));
			digest = digest_of_text(digest, profile_string(profile, function->file));
		}
	}
	return digest;
}

/* Equal for profiles that mean the same, however they are numbered, ordered or summed. */
static inline uint64_t digest_of(const struct profile *profile)
{
	uint64_t sum = profile->start_ns + 3 * profile->duration_ns + 5 * profile->taken +
		       7 * profile->lost;

	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		const struct profile_event *event = &profile->events[sample->event];
		uint64_t key = digest_of_stack(profile, sample->stack) + event->period +
			       digest_of_labels(profile, sample->process) +
			       3 * digest_of_labels(profile, sample->thread);

		sum += digest_of_text(key, profile_string(profile, event->name)) *
		       (1000003ULL * sample->count + sample->value);
	}
	return sum;
}

static inline int64_t total_of(const struct profile *profile, const char *event)
{
	int64_t sum = 0;

	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];

		if (text_equal(profile_string(profile, profile->events[sample->event].name), event))
			sum += sample->value;
	}
	return sum;
}
