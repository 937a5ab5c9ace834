/* Reads OTLP back into a profile. The fields' numbers are those of profiles.proto. */
#include "fields.h"
#include "profile/select.h"
#include "profiles.h"

#define SEEDS 25
#define MAX_ENTRIES 1024
#define MAX_DEPTH 64

enum table {
	MAPPINGS = 1,
	LOCATIONS,
	FUNCTIONS,
	LINKS,
	STRINGS,
	ATTRIBUTES,
	STACKS,
	TABLE_END,
};

struct decoder {
	struct profile *profile;
	struct reader entries[TABLE_END][MAX_ENTRIES];
	size_t counts[TABLE_END];
};

/* What each sample type stands for. */
static const struct column {
	const char *type, *unit, *event;
	bool is_count;
} columns[] = {
	{ "samples", "count", "cpu", true },        { "off_cpu", "nanoseconds", "off-cpu" },
	{ "inuse_objects", "count", "heap", true }, { "inuse_space", "bytes", "heap" },
	{ "page_faults", "count", "page-faults" },  { "alloc_objects", "count", "alloc", true },
	{ "alloc_space", "bytes", "alloc" },
};

static struct reader entry(const struct decoder *decoder, enum table table, uint64_t index)
{
	assert_true(index < decoder->counts[table]);
	return decoder->entries[table][index];
}

static const char *text_of(struct decoder *decoder, struct reader bytes)
{
	assert_true(text_is_utf8((const char *)bytes.data, bytes.size));
	return profile_string(
		decoder->profile,
		profile_add_bytes(decoder->profile, (const char *)bytes.data, bytes.size));
}

static const char *string_in(struct decoder *decoder, struct reader message, unsigned number)
{
	return text_of(decoder, entry(decoder, STRINGS, field_of(message, number).value));
}

/* Of a KeyValue, or of an entry in the table of attributes. */
static void add_pair(struct decoder *decoder, const char *key, struct reader pair,
		     struct labels *labels)
{
	struct reader any = field_of(pair, 2).bytes;
	char number[24];

	snprintf(number, sizeof(number), "%" PRIu64, field_of(any, 3).value);
	assert_null(labels_get(labels, key));
	labels_set(labels, key,
		   text_equal(key, LABEL_PID) ? number : text_of(decoder, field_of(any, 1).bytes));
}

static struct labels attributes_in(struct decoder *decoder, struct reader message, unsigned number)
{
	struct labels labels = {};

	for (struct reader list = field_of(message, number).bytes; reader_left(&list);) {
		struct reader pair = entry(decoder, ATTRIBUTES, reader_uleb(&list));

		add_pair(decoder, string_in(decoder, pair, 1), pair, &labels);
	}
	return labels;
}

static uint32_t read_mapping(struct decoder *decoder, struct reader message)
{
	AUTO_CLEAR(labels_clear) struct labels attributes = attributes_in(decoder, message, 5);

	return profile_add_mapping(decoder->profile, string_in(decoder, message, 4),
				   labels_get(&attributes, "process.executable.build_id.gnu")
					   ?: "");
}

static enum frame_kind kind_of(const char *type)
{
	static const char *const types[] = { [FRAME_NATIVE] = "native",
					     [FRAME_KERNEL] = "kernel",
					     [FRAME_JAVA] = "jvm",
					     [FRAME_PYTHON] = "cpython" };

	for (size_t kind = 0; type && kind < ARRAY_SIZE(types); kind++)
		if (types[kind] && text_equal(types[kind], type))
			return kind;
	assert_null(type);
	return FRAME_MARK;
}

static uint32_t read_location(struct decoder *decoder, struct reader message)
{
	AUTO_CLEAR(labels_clear) struct labels attributes = attributes_in(decoder, message, 4);
	struct profile_location location = {
		.mapping =
			read_mapping(decoder, entry(decoder, MAPPINGS, field_of(message, 1).value)),
		.address = field_of(message, 2).value,
		.kind = kind_of(labels_get(&attributes, "profile.frame.type")),
	};

	for (struct pb_field line; next_field(&message, 3, &line);) {
		struct reader function = entry(decoder, FUNCTIONS, field_of(line.bytes, 1).value);

		location.lines[location.line_count++] = (struct profile_line){
			profile_add_function(decoder->profile, string_in(decoder, function, 1),
					     string_in(decoder, function, 3)),
			field_of(line.bytes, 2).value,
		};
	}
	return profile_add_location(decoder->profile, &location);
}

static uint32_t read_stack(struct decoder *decoder, struct reader message)
{
	uint32_t locations[MAX_DEPTH];
	size_t depth = 0;

	for (struct reader list = field_of(message, 1).bytes; reader_left(&list); depth++) {
		assert_true(depth < MAX_DEPTH);
		locations[depth] =
			read_location(decoder, entry(decoder, LOCATIONS, reader_uleb(&list)));
	}
	return profile_add_stack(decoder->profile, locations, depth);
}

static const struct column *column_of(struct decoder *decoder, struct reader value_type)
{
	const struct column *column = columns;

	while (!text_equal(column->type, string_in(decoder, value_type, 1)))
		assert_true(++column < columns + ARRAY_SIZE(columns));
	assert_string_equal(string_in(decoder, value_type, 2), column->unit);
	return column;
}

static void read_profile(struct decoder *decoder, struct reader message, uint32_t process)
{
	const struct column *column = column_of(decoder, field_of(message, 1).bytes);
	struct profile *profile = decoder->profile;
	uint64_t period = field_of(message, 6).value;
	/* An unknown period is sent as 1. */
	uint32_t event = profile_add_event(profile, column->event, period > 1 ? period : 0);

	assert_int_equal(field_of(message, 3).value, profile->start_ns);
	assert_int_equal(field_of(message, 4).value, profile->duration_ns);
	for (struct pb_field field; next_field(&message, 2, &field);) {
		struct reader bytes = field.bytes, values = field_of(bytes, 4).bytes;
		AUTO_CLEAR(labels_clear) struct labels thread = attributes_in(decoder, bytes, 2);
		struct profile_sample sample = {
			.event = event,
			.stack = read_stack(decoder,
					    entry(decoder, STACKS, field_of(bytes, 1).value)),
			.process = process,
			.thread = profile_add_labels(profile, &thread),
		};

		*(column->is_count ? &sample.count : &sample.value) = (int64_t)reader_uleb(&values);
		assert_int_equal(reader_left(&values), 0);
		profile_add_sample(profile, &sample);
	}
}

static void read_resource(struct decoder *decoder, struct reader message)
{
	struct reader resource = field_of(message, 1).bytes, scope = field_of(message, 2).bytes;
	AUTO_CLEAR(labels_clear) struct labels labels = {};

	for (struct pb_field pair; next_field(&resource, 1, &pair);)
		add_pair(decoder, text_of(decoder, field_of(pair.bytes, 1).bytes), pair.bytes,
			 &labels);
	for (struct pb_field profile; next_field(&scope, 2, &profile);)
		read_profile(decoder, profile.bytes, profile_add_labels(decoder->profile, &labels));
}

static struct profile *decode(struct reader data)
{
	autofree struct decoder *decoder = calloc(1, sizeof(*decoder));

	assert_non_null(decoder);
	decoder->profile = empty_profile(SOME_TIME_NS);
	for (enum table table = MAPPINGS; table < TABLE_END; table++) {
		struct reader dictionary = field_of(data, 2).bytes;

		for (struct pb_field field; next_field(&dictionary, table, &field);) {
			assert_true(decoder->counts[table] < MAX_ENTRIES);
			decoder->entries[table][decoder->counts[table]++] = field.bytes;
		}
		/* The protocol demands an empty first entry. */
		assert_int_equal(entry(decoder, table, 0).size, 0);
	}
	for (struct pb_field resource; next_field(&data, 1, &resource);)
		read_resource(decoder, resource.bytes);
	return decoder->profile;
}

static bool is_sent(const char *event, bool count)
{
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		if (text_equal(columns[i].event, event) && columns[i].is_count == count)
			return true;
	return false;
}

static struct profile *what_otlp_holds_of(const struct profile *whole)
{
	struct profile *profile = NULL;

	assert_int_equal(profile_select(whole, NULL, &profile), 0);
	profile->taken = profile->lost = 0;
	for (size_t i = 0; i < profile->sample_count; i++) {
		struct profile_sample *sample = &profile->samples[i];
		const char *event = profile_string(profile, profile->events[sample->event].name);

		sample->count = is_sent(event, true) ? sample->count : 0;
		sample->value = is_sent(event, false) ? sample->value : 0;
	}
	return profile;
}

static void otlp_holds_every_stack_label_and_weight(void **state)
{
	for (size_t seed = 0; seed < SEEDS; seed++) {
		AUTO(profile_free)
		struct profile *profile = random_profile(seed, 1 + seed % 5, seed * 8);
		AUTO(profile_free) struct profile *expected = what_otlp_holds_of(profile);
		AUTO(profile_free) struct profile *read = NULL;
		AUTO_CLEAR(buffer_clear) struct buffer file = {};

		assert_int_equal(format_write(format_by_name("otlp"), profile, NULL, &file, NULL),
				 0);
		read = decode(reader_of(file.data, file.size));
		assert_int_equal(read->sample_count, expected->sample_count);
		assert_int_equal(digest_of(read), digest_of(expected));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(otlp_holds_every_stack_label_and_weight),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
