/* A message's fields come in any order, so each table is read in a pass of its own. */
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "format/pprof.h"
#include "format/pprof_fields.h"
#include "format/protobuf.h"
#include "format/spelling.h"

#define MAX_COLUMNS 64
#define MAX_SCALAR_FIELD 16
#define NO_COLUMN (-1)
/* What a sample of CPU time is taken to last when the file does not say. */
#define ASSUMED_PERIOD_NS MILLISECOND_NS

struct column {
	const char *type, *unit;
	bool taken; /* by an event */
};

struct event_source {
	uint32_t event;
	int count_column, value_column;
	int64_t scale; /* to the event's unit */
};

struct file_mapping {
	uint64_t bias; /* an address minus this is an offset in the file */
	uint32_t mapping;
	enum frame_kind kind;
};

struct parser {
	struct profile *profile;
	struct reader message;
	uint64_t header[MAX_SCALAR_FIELD];
	const char *fault;

	uint32_t *strings;
	size_t string_count, string_capacity;
	struct file_mapping *mappings;
	size_t mapping_capacity;
	/* The file's IDs; beside each function and location, its number in the profile. */
	struct intern mapping_ids, function_ids, location_ids;

	struct column columns[MAX_COLUMNS], period;
	struct event_source events[MAX_COLUMNS];
	size_t column_count, event_count;
	uint32_t *stack;
	size_t stack_capacity;
};

static void parser_clear(struct parser *parser)
{
	profile_free(parser->profile);
	free(parser->strings);
	free(parser->mappings);
	free(parser->stack);
	intern_clear(&parser->mapping_ids);
	intern_clear(&parser->function_ids);
	intern_clear(&parser->location_ids);
}

static void fail(struct parser *parser, const char *fault)
{
	if (!parser->fault)
		parser->fault = fault;
}

static bool is_going(const struct parser *parser)
{
	return !parser->fault && !parser->profile->failed;
}

/* The last value of each numeric field, by its number. It checks the whole message's shape. */
static void read_scalars(struct parser *parser, struct reader message,
			 uint64_t values[MAX_SCALAR_FIELD])
{
	memset(values, 0, MAX_SCALAR_FIELD * sizeof(*values));
	for (struct pb_field field; pb_next(&message, &field);)
		if (field.number < MAX_SCALAR_FIELD)
			values[field.number] = field.value;
	if (message.failed)
		fail(parser, "it is cut short or damaged");
}

static uint32_t string_at(struct parser *parser, uint64_t index)
{
	if (index < parser->string_count)
		return parser->strings[index];
	fail(parser, "it refers to a string that it lacks");
	return 0;
}

static const char *text_at(struct parser *parser, uint64_t index)
{
	return profile_string(parser->profile, string_at(parser, index));
}

static int add_id(struct parser *parser, struct intern *ids, uint64_t id, uint32_t value)
{
	size_t known = ids->count;
	int number = intern_add(ids, &id, sizeof(id));

	if (number < 0)
		parser->profile->failed = true;
	else if ((size_t)number != known || !id)
		fail(parser, "it has an ID that is zero or used twice");
	else
		*intern_value(ids, number) = value;
	return number;
}

static uint32_t value_of_id(struct parser *parser, const struct intern *ids, uint64_t id)
{
	int number = intern_find(ids, &id, sizeof(id));

	if (number >= 0)
		return *intern_value(ids, number);
	fail(parser, "it refers to a function or location that it lacks");
	return 0;
}

static void read_string(struct parser *parser, struct reader bytes)
{
	if (ARRAY_RESERVE(parser->strings, parser->string_capacity, parser->string_count + 1) < 0)
		parser->profile->failed = true;
	else
		parser->strings[parser->string_count++] =
			profile_add_bytes(parser->profile, (const char *)bytes.data, bytes.size);
}

static struct column read_value_type(struct parser *parser, struct reader message)
{
	uint64_t fields[MAX_SCALAR_FIELD];

	read_scalars(parser, message, fields);
	return (struct column){ .type = text_at(parser, fields[TYPE_NAME]),
				.unit = text_at(parser, fields[TYPE_UNIT]) };
}

static void read_column(struct parser *parser, struct reader message)
{
	if (parser->column_count == MAX_COLUMNS)
		fail(parser, "it has more than 64 sample types");
	else
		parser->columns[parser->column_count++] = read_value_type(parser, message);
}

static void read_period_type(struct parser *parser, struct reader message)
{
	parser->period = read_value_type(parser, message);
}

static void read_comments(struct parser *parser, struct reader list)
{
	while (reader_left(&list)) {
		const char *comment = text_at(parser, reader_uleb(&list)), *number;

		if ((number = text_after(comment, COMMENT_TAKEN)))
			parser->profile->taken = strtoull(number, NULL, 10);
		else if ((number = text_after(comment, COMMENT_LOST)))
			parser->profile->lost = strtoull(number, NULL, 10);
	}
}

static void read_mapping(struct parser *parser, struct reader message)
{
	uint64_t fields[MAX_SCALAR_FIELD];

	read_scalars(parser, message, fields);

	int number = add_id(parser, &parser->mapping_ids, fields[MAPPING_ID], 0);
	const char *path = text_at(parser, fields[MAPPING_FILE]);
	struct file_mapping mapping = { .bias = fields[MAPPING_START] - fields[MAPPING_OFFSET] };

	for (int kind = 0; kind < FRAME_KIND_COUNT; kind++)
		if (mapping_of_kind[kind] && text_after(path, mapping_of_kind[kind]))
			mapping.kind = kind;
	if (mapping.kind == FRAME_NATIVE)
		mapping.mapping = profile_add_mapping(parser->profile, path,
						      text_at(parser, fields[MAPPING_BUILD_ID]));
	if (number < 0 ||
	    ARRAY_RESERVE(parser->mappings, parser->mapping_capacity, number + 1UL) < 0)
		parser->profile->failed = true;
	else
		parser->mappings[number] = mapping;
}

static void read_function(struct parser *parser, struct reader message)
{
	uint64_t fields[MAX_SCALAR_FIELD];

	read_scalars(parser, message, fields);

	uint64_t name = fields[FUNCTION_NAME] ?: fields[FUNCTION_SYSTEM_NAME];

	add_id(parser, &parser->function_ids, fields[FUNCTION_ID],
	       profile_add_function(parser->profile, text_at(parser, name),
				    text_at(parser, fields[FUNCTION_FILE])));
}

static void read_lines(struct parser *parser, struct reader message,
		       struct profile_location *location)
{
	uint64_t fields[MAX_SCALAR_FIELD];

	for (struct pb_field field; pb_next(&message, &field);) {
		if (field.number != LOCATION_LINE)
			continue;
		read_scalars(parser, field.bytes, fields);
		if (!fields[LINE_FUNCTION])
			continue;
		/* Past the limit the last place goes to the physical function, which comes last. */
		location->line_count = MIN(location->line_count + 1, PROFILE_MAX_INLINES);
		location->lines[location->line_count - 1] = (struct profile_line){
			value_of_id(parser, &parser->function_ids, fields[LINE_FUNCTION]),
			fields[LINE_NUMBER],
		};
	}
}

static void name_by_address(struct profile *profile, struct profile_location *location)
{
	const char *path =
		profile_string(profile, profile_mapping(profile, location->mapping)->path);
	char name[512];

	snprintf(name, sizeof(name), "%.400s+0x%" PRIx64, *path ? basename(path) : UNKNOWN_PROCESS,
		 location->address);
	location->lines[0].function = profile_add_function(profile, name, "");
	location->line_count = 1;
}

static void read_location(struct parser *parser, struct reader message)
{
	struct profile *profile = parser->profile;
	uint64_t fields[MAX_SCALAR_FIELD];

	read_scalars(parser, message, fields);

	struct profile_location location = { .address = fields[LOCATION_ADDRESS] };
	int mapping =
		intern_find(&parser->mapping_ids, &fields[LOCATION_MAPPING], sizeof(uint64_t));

	if (mapping >= 0) {
		location.address -= parser->mappings[mapping].bias;
		location.mapping = parser->mappings[mapping].mapping;
		location.kind = parser->mappings[mapping].kind;
	}
	read_lines(parser, message, &location);
	if (!location.line_count)
		name_by_address(profile, &location);

	const struct profile_function *inner =
		profile_function(profile, location.lines[0].function);

	classify_frame(profile_string(profile, inner->name), &location);
	add_id(parser, &parser->location_ids, fields[LOCATION_ID],
	       profile_add_location(profile, &location));
}

/* How many of the event's own unit one of the file's is. */
static int64_t scale_of(const char *unit, const char *event)
{
	static const struct {
		const char *name;
		enum event_unit unit;
		int64_t scale;
	} scales[] = {
		{ "microseconds", UNIT_NANOSECONDS, MICROSECOND_NS },
		{ "milliseconds", UNIT_NANOSECONDS, MILLISECOND_NS },
		{ "seconds", UNIT_NANOSECONDS, SECOND_NS },
		{ "kilobytes", UNIT_BYTES, 1024 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(scales); i++)
		if (text_equal(scales[i].name, unit) && scales[i].unit == event_meaning(event).unit)
			return scales[i].scale;
	return 1;
}

static int64_t saturating_product(int64_t a, int64_t b)
{
	int64_t product;

	if (__builtin_mul_overflow(a, b, &product) || product == INT64_MIN)
		return (a < 0) == (b < 0) ? INT64_MAX : -INT64_MAX;
	return product;
}

static int take_column(struct parser *parser, const char *type)
{
	for (size_t i = 0; i < parser->column_count; i++) {
		if (!parser->columns[i].taken && text_equal(parser->columns[i].type, type)) {
			parser->columns[i].taken = true;
			return (int)i;
		}
	}
	return NO_COLUMN;
}

static void add_event(struct parser *parser, const char *name, int count_column, int value_column)
{
	struct sample_type type;
	int64_t period = 0;

	sample_type_usual(name, &type);
	if (text_equal(parser->period.type, type.period))
		period = saturating_product((int64_t)parser->header[PROFILE_PERIOD],
					    scale_of(parser->period.unit, name));
	parser->events[parser->event_count++] = (struct event_source){
		.event = profile_add_event(parser->profile, name, MAX(period, 0)),
		.count_column = count_column,
		.value_column = value_column,
		.scale = value_column < 0 ? 1 : scale_of(parser->columns[value_column].unit, name),
	};
}

/* Known types pair up as one event's count and value; any other is an event of its own. */
static void find_events(struct parser *parser)
{
	for (size_t i = 0; i < parser->column_count; i++) {
		const char *event = event_of_value_type(parser->columns[i].type);
		struct sample_type type;

		if (!event)
			continue;
		sample_type_usual(event, &type);
		parser->columns[i].taken = true;
		add_event(parser, event, take_column(parser, type.count), (int)i);
	}

	int samples = take_column(parser, "samples");

	if (samples >= 0 && parser->event_count && parser->events[0].count_column == NO_COLUMN)
		parser->events[0].count_column = samples;
	else if (samples >= 0)
		add_event(parser, EVENT_CPU, samples, NO_COLUMN);
	for (size_t i = 0; i < parser->column_count; i++)
		if (!parser->columns[i].taken)
			add_event(parser, parser->columns[i].type, NO_COLUMN, (int)i);
}

struct label_list {
	struct profile_label items[LABELS_MAX];
	size_t count;
};

static void read_label(struct parser *parser, struct reader message, struct label_list *process,
		       struct label_list *thread)
{
	uint64_t fields[MAX_SCALAR_FIELD];

	read_scalars(parser, message, fields);

	struct profile_label label = { string_at(parser, fields[TAG_KEY]),
				       string_at(parser, fields[TAG_TEXT]) };
	const char *key = profile_string(parser->profile, label.key);
	struct label_list *list = text_after(key, "thread.") ? thread : process;

	if (!label.value && fields[TAG_NUMBER]) {
		char number[24];

		snprintf(number, sizeof(number), "%" PRId64, (int64_t)fields[TAG_NUMBER]);
		label.value = profile_add_string(parser->profile, number);
	}
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].key == label.key)
			return;
	if (label.key && label.value && list->count < LABELS_MAX)
		list->items[list->count++] = label;
}

static void add_sample(struct parser *parser, const struct event_source *source,
		       const int64_t *values, struct profile_sample sample)
{
	const struct profile_event *event = &parser->profile->events[source->event];
	int64_t period = (int64_t)event->period;

	sample.event = source->event;
	if (source->count_column != NO_COLUMN)
		sample.count = saturating_product(values[source->count_column], 1);
	if (source->value_column == NO_COLUMN)
		sample.value = saturating_product(sample.count, period);
	else
		sample.value = saturating_product(values[source->value_column], source->scale);
	if (source->count_column == NO_COLUMN && sample.value) {
		enum event_unit unit =
			event_meaning(profile_string(parser->profile, event->name)).unit;

		if (unit == UNIT_COUNT)
			sample.count = sample.value;
		else if (unit == UNIT_NANOSECONDS)
			sample.count = sample.value / (period ?: (int64_t)ASSUMED_PERIOD_NS);
		sample.count = sample.count ?: (sample.value < 0 ? -1 : 1);
	}
	if (sample.count || sample.value)
		profile_add_sample(parser->profile, &sample);
}

static void read_stack(struct parser *parser, struct reader *list, size_t *depth)
{
	if (ARRAY_RESERVE(parser->stack, parser->stack_capacity, *depth + list->size) < 0) {
		parser->profile->failed = true;
		return;
	}
	while (reader_left(list))
		parser->stack[(*depth)++] =
			value_of_id(parser, &parser->location_ids, reader_uleb(list));
}

static void read_sample(struct parser *parser, struct reader message)
{
	struct label_list process = {}, thread = {};
	int64_t values[MAX_COLUMNS + 1] = {};
	size_t depth = 0, value_count = 0;

	for (struct pb_field field; pb_next(&message, &field);) {
		if (field.number == SAMPLE_LOCATION)
			read_stack(parser, &field.bytes, &depth);
		else if (field.number == SAMPLE_LABEL)
			read_label(parser, field.bytes, &process, &thread);
		else if (field.number == SAMPLE_VALUE)
			while (reader_left(&field.bytes) && value_count <= MAX_COLUMNS)
				values[value_count++] = (int64_t)reader_uleb(&field.bytes);
		message.failed |= field.bytes.failed;
	}
	if (message.failed || value_count != parser->column_count)
		fail(parser, "a sample is damaged, or lacks a value for each type");
	if (!is_going(parser))
		return;

	struct profile_sample sample = {
		.stack = profile_add_stack(parser->profile, parser->stack, depth),
		.process = profile_add_label_set(parser->profile, process.items, process.count),
		.thread = profile_add_label_set(parser->profile, thread.items, thread.count),
	};

	for (size_t i = 0; i < parser->event_count; i++)
		add_sample(parser, &parser->events[i], values, sample);
}

static void read_each(struct parser *parser, unsigned number,
		      void (*read)(struct parser *, struct reader))
{
	struct reader message = parser->message;

	for (struct pb_field field; is_going(parser) && pb_next(&message, &field);)
		if (field.number == number)
			read(parser, field.bytes);
}

int pprof_read(const void *data, size_t size, struct profile **out, struct problem *problem)
{
	AUTO_CLEAR(parser_clear)
	struct parser parser = { .message = reader_of(data, size), .period = { "", "" } };

	if (profile_new(&parser.profile) < 0)
		return problem_set(problem, -ENOMEM, "%m");
	read_scalars(&parser, parser.message, parser.header);
	parser.profile->start_ns = parser.header[PROFILE_TIME];
	parser.profile->duration_ns = parser.header[PROFILE_DURATION];
	read_each(&parser, PROFILE_STRING, read_string);
	if (!parser.string_count || parser.strings[0])
		fail(&parser, "it has no string table");
	read_each(&parser, PROFILE_SAMPLE_TYPE, read_column);
	read_each(&parser, PROFILE_PERIOD_TYPE, read_period_type);
	read_each(&parser, PROFILE_COMMENT, read_comments);
	read_each(&parser, PROFILE_MAPPING, read_mapping);
	read_each(&parser, PROFILE_FUNCTION, read_function);
	read_each(&parser, PROFILE_LOCATION, read_location);
	find_events(&parser);
	read_each(&parser, PROFILE_SAMPLE, read_sample);
	if (parser.profile->failed)
		return problem_set(problem, -ENOMEM, "%m");
	if (parser.fault)
		return problem_set(problem, -EBADMSG, "not a valid pprof profile: %s",
				   parser.fault);
	*out = TAKE_PTR(parser.profile);
	return 0;
}
