#include "format/otlp.h"

#include "base/array.h"
#include "base/text.h"
#include "format/protobuf.h"
#include "format/sample_type.h"

enum {
	DATA_RESOURCE_PROFILES = 1,
	DATA_DICTIONARY
};
enum {
	TABLE_MAPPINGS = 1,
	TABLE_LOCATIONS,
	TABLE_FUNCTIONS,
	TABLE_LINKS,
	TABLE_STRINGS,
	TABLE_ATTRIBUTES,
	TABLE_STACKS,
};
enum {
	RESOURCE_PROFILES_RESOURCE = 1,
	RESOURCE_PROFILES_SCOPES
};
enum {
	RESOURCE_ATTRIBUTES = 1
};
enum {
	SCOPE_PROFILES_SCOPE = 1,
	SCOPE_PROFILES_PROFILES
};
enum {
	SCOPE_NAME = 1,
	SCOPE_VERSION
};
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLES,
	PROFILE_TIME,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
};
enum {
	SAMPLE_STACK = 1,
	SAMPLE_ATTRIBUTES,
	SAMPLE_VALUES = 4
};
enum {
	STACK_LOCATIONS = 1
};
enum {
	MAPPING_END = 2,
	MAPPING_FILE = 4,
	MAPPING_ATTRIBUTES
};
enum {
	LOCATION_MAPPING = 1,
	LOCATION_ADDRESS,
	LOCATION_LINES,
	LOCATION_ATTRIBUTES
};
enum {
	FUNCTION_NAME = 1,
	FUNCTION_FILE = 3
};
enum {
	PAIR_KEY = 1,
	PAIR_VALUE
};
enum {
	ANY_TEXT = 1,
	ANY_INTEGER = 3
};

/* The values of profile.frame.type. */
static const char *const frame_types[FRAME_KIND_COUNT] = {
	[FRAME_NATIVE] = "native",  [FRAME_KERNEL] = "kernel",   [FRAME_JIT] = "native",
	[FRAME_GO] = "go",          [FRAME_JAVA] = "jvm",        [FRAME_DOTNET] = "dotnet",
	[FRAME_PYTHON] = "cpython", [FRAME_JAVASCRIPT] = "v8js", [FRAME_RUBY] = "ruby",
	[FRAME_PHP] = "php",
};

struct writer {
	struct tables tables;
	struct intern attributes; /* encoded entries of the dictionary's table */
	struct buffer scratch;
	struct buffer *out;
};

static void writer_clear(struct writer *writer)
{
	tables_clear(&writer->tables);
	intern_clear(&writer->attributes);
	buffer_clear(&writer->scratch);
}

/* Text is inline, not in the string table: Pyroscope reads no other kind. */
static void write_value(struct buffer *out, const char *key, const char *value)
{
	size_t message = pb_begin(out, PAIR_VALUE);
	bool is_id = text_equal(key, LABEL_PID) || text_equal(key, LABEL_THREAD_ID);

	if (is_id && *value && !value[strspn(value, "0123456789")]) {
		pb_add_tag(out, ANY_INTEGER, WIRE_VARINT);
		pb_add_varint(out, strtoull(value, NULL, 10));
	} else {
		pb_add_text(out, ANY_TEXT, value);
	}
	pb_end(out, message);
}

static uint32_t attribute_index(struct writer *writer, const char *key, const char *value)
{
	struct buffer *entry = &writer->scratch;

	buffer_truncate(entry, 0);
	pb_add_number(entry, PAIR_KEY, tables_text(&writer->tables, key));
	write_value(entry, key, value);

	int number = intern_add(&writer->attributes, entry->data, entry->size);

	writer->tables.failed |= number < 0 || entry->failed;
	return MAX(number, 0) + 1;
}

static void write_list_of_one(struct buffer *out, unsigned field, uint64_t value)
{
	size_t list = pb_begin(out, field);

	pb_add_varint(out, value);
	pb_end(out, list);
}

static void write_sample(struct writer *writer, const struct profile_sample *sample, int64_t value)
{
	struct tables *tables = &writer->tables;
	const struct profile *profile = tables->profile;
	struct buffer *out = writer->out;
	size_t message = pb_begin(out, PROFILE_SAMPLES), count;
	const struct profile_label *labels = profile_label_set(profile, sample->thread, &count);

	if (sample->stack)
		pb_add_number(out, SAMPLE_STACK,
			      tables_number(tables, &tables->stacks, sample->stack));
	if (count) {
		size_t list = pb_begin(out, SAMPLE_ATTRIBUTES);

		for (size_t i = 0; i < count; i++) {
			const char *key = profile_string(profile, labels[i].key);
			const char *text = profile_string(profile, labels[i].value);

			if (!label_is_private(profile, &labels[i]))
				pb_add_varint(out, attribute_index(writer, key, text));
		}
		pb_end(out, list);
	}
	write_list_of_one(out, SAMPLE_VALUES, value);
	pb_end(out, message);
}

/* One event's samples: their counts, or else their values. */
static void write_profile(struct writer *writer, struct sample_range range,
			  const struct sample_type *type, bool counts)
{
	const struct profile *profile = writer->tables.profile;
	struct buffer *out = writer->out;
	size_t message = pb_begin(out, SCOPE_PROFILES_PROFILES);

	tables_write_value_type(&writer->tables, PROFILE_SAMPLE_TYPE,
				counts ? type->count : type->value, counts ? "count" : type->unit,
				out);
	for (size_t i = 0; i < range.count; i++)
		write_sample(writer, &range.samples[i],
			     counts ? range.samples[i].count : range.samples[i].value);
	pb_add_fixed64(out, PROFILE_TIME, profile->start_ns);
	pb_add_number(out, PROFILE_DURATION, profile->duration_ns);
	/* Backends know off-CPU profiles by their having no period, and name the rest by it. */
	if (!text_equal(type->value, "off_cpu")) {
		tables_write_value_type(&writer->tables, PROFILE_PERIOD_TYPE, type->period,
					type->unit, out);
		pb_add_number(out, PROFILE_PERIOD,
			      MAX(profile->events[range.samples->event].period, 1));
	}
	pb_end(out, message);
}

/* CPU time goes as samples and a period, as other host profilers send it; memory as both. */
static void write_event(struct writer *writer, struct sample_range range)
{
	const struct profile *profile = writer->tables.profile;
	const char *event = profile_string(profile, profile->events[range.samples->event].name);
	bool is_cpu = text_equal(event, EVENT_CPU);
	struct sample_type type;

	sample_type_plain(event, &type);
	if (is_cpu || (type.count[0] && event_meaning(event).unit == UNIT_BYTES))
		write_profile(writer, range, &type, true);
	if (!is_cpu)
		write_profile(writer, range, &type, false);
}

static void write_resource(struct writer *writer, uint32_t set)
{
	const struct profile *profile = writer->tables.profile;
	struct buffer *out = writer->out;
	size_t message = pb_begin(out, RESOURCE_PROFILES_RESOURCE), count;
	const struct profile_label *labels = profile_label_set(profile, set, &count);

	for (size_t i = 0; i < count; i++) {
		if (label_is_private(profile, &labels[i]))
			continue;

		const char *key = profile_string(profile, labels[i].key);
		size_t pair = pb_begin(out, RESOURCE_ATTRIBUTES);

		pb_add_text(out, PAIR_KEY, key);
		write_value(out, key, profile_string(profile, labels[i].value));
		pb_end(out, pair);
	}
	pb_end(out, message);
}

static void write_process(struct writer *writer, struct sample_range range)
{
	struct buffer *out = writer->out;
	size_t message = pb_begin(out, DATA_RESOURCE_PROFILES);

	write_resource(writer, range.samples->process);

	size_t scope_profiles = pb_begin(out, RESOURCE_PROFILES_SCOPES);
	size_t scope = pb_begin(out, SCOPE_PROFILES_SCOPE);

	pb_add_text(out, SCOPE_NAME, "hostprof");
	pb_add_text(out, SCOPE_VERSION, HOSTPROF_VERSION);
	pb_end(out, scope);
	for (size_t first = 0, end = 0; first < range.count; first = end) {
		while (end < range.count && range.samples[end].event == range.samples[first].event)
			end++;
		write_event(writer, (struct sample_range){ range.samples + first, end - first });
	}
	pb_end(out, scope_profiles);
	pb_end(out, message);
}

static void write_stack(struct writer *writer, uint32_t number)
{
	tables_write_stack(&writer->tables, STACK_LOCATIONS, number, writer->out);
}

static void write_location(struct writer *writer, uint32_t number)
{
	struct tables *tables = &writer->tables;
	const struct profile_location *location = profile_location(tables->profile, number);
	const char *type = frame_types[location->kind];

	if (location->mapping)
		pb_add_number(writer->out, LOCATION_MAPPING,
			      tables_number(tables, &tables->mappings, location->mapping));
	pb_add_number(writer->out, LOCATION_ADDRESS, location->address);
	tables_write_lines(tables, LOCATION_LINES, location, writer->out);
	if (type)
		write_list_of_one(writer->out, LOCATION_ATTRIBUTES,
				  attribute_index(writer, "profile.frame.type", type));
}

static void write_mapping(struct writer *writer, uint32_t number)
{
	const struct profile *profile = writer->tables.profile;
	const struct profile_mapping *mapping = profile_mapping(profile, number);

	pb_add_number(writer->out, MAPPING_END, MAPPING_LIMIT);
	pb_add_number(writer->out, MAPPING_FILE, tables_string(&writer->tables, mapping->path));
	if (mapping->build_id)
		write_list_of_one(writer->out, MAPPING_ATTRIBUTES,
				  attribute_index(writer, "process.executable.build_id.gnu",
						  profile_string(profile, mapping->build_id)));
}

static void write_function(struct writer *writer, uint32_t number)
{
	struct tables *tables = &writer->tables;
	const struct profile_function *function = profile_function(tables->profile, number);

	pb_add_number(writer->out, FUNCTION_NAME, tables_string(tables, function->name));
	pb_add_number(writer->out, FUNCTION_FILE, tables_string(tables, function->file));
}

/* Entry 0 of every table is empty, and means "not set". */
static void write_table(struct writer *writer, unsigned field, const struct numbering *numbering,
			void (*write_entry)(struct writer *, uint32_t))
{
	pb_add_text(writer->out, field, "");
	for (size_t i = 0; i < numbering->count; i++) {
		size_t entry = pb_begin(writer->out, field);

		write_entry(writer, numbering->used[i]);
		pb_end(writer->out, entry);
	}
}

/* Each table comes after all those that refer to it, since writing them is what fills it. */
static void write_dictionary(struct writer *writer)
{
	struct tables *tables = &writer->tables;
	struct buffer *out = writer->out;
	size_t message = pb_begin(out, DATA_DICTIONARY);

	write_table(writer, TABLE_STACKS, &tables->stacks, write_stack);
	write_table(writer, TABLE_LOCATIONS, &tables->locations, write_location);
	write_table(writer, TABLE_MAPPINGS, &tables->mappings, write_mapping);
	write_table(writer, TABLE_FUNCTIONS, &tables->functions, write_function);
	pb_add_text(out, TABLE_LINKS, "");
	pb_add_text(out, TABLE_ATTRIBUTES, "");
	for (size_t i = 0; i < writer->attributes.count; i++) {
		size_t size;
		const void *entry = intern_get(&writer->attributes, i, &size);

		pb_add_bytes(out, TABLE_ATTRIBUTES, entry, size);
	}
	tables_write_strings(tables, TABLE_STRINGS, out);
	pb_end(out, message);
}

int otlp_encode(const struct profile *profile, struct sample_range range, struct buffer *out)
{
	AUTO_CLEAR(writer_clear) struct writer writer = { .tables.profile = profile, .out = out };

	for (size_t first = 0, end = 0; first < range.count; first = end) {
		while (end < range.count &&
		       range.samples[end].process == range.samples[first].process)
			end++;
		write_process(&writer, (struct sample_range){ range.samples + first, end - first });
	}
	write_dictionary(&writer);
	return writer.tables.failed ? -ENOMEM : buffer_status(out);
}

int compare_samples(const void *left, const void *right)
{
	const struct profile_sample *a = left, *b = right;
	const uint32_t keys[][2] = {
		{ a->process, b->process },
		{ a->event, b->event },
		{ a->thread, b->thread },
		{ a->stack, b->stack },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i][0] != keys[i][1])
			return keys[i][0] < keys[i][1] ? -1 : 1;
	return 0;
}

int otlp_write(const struct profile *profile, const struct format_options *options,
	       struct buffer *out)
{
	size_t count = profile->sample_count;
	autofree struct profile_sample *sorted = calloc(count + 1, sizeof(*sorted));

	if (!sorted)
		return -ENOMEM;
	if (count)
		memcpy(sorted, profile->samples, count * sizeof(*sorted));
	qsort(sorted, count, sizeof(*sorted), compare_samples);
	return otlp_encode(profile, (struct sample_range){ sorted, count }, out);
}
