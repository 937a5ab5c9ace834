#include <inttypes.h>

#include "base/array.h"
#include "base/text.h"
#include "format/compress.h"
#include "format/pprof.h"
#include "format/pprof_fields.h"
#include "format/protobuf.h"

struct event_columns {
	bool present, has_count, has_values;
};

struct writer {
	const struct profile *profile;
	struct tables *tables;
	const struct pprof_layout *layout;
	struct event_columns *events;
	struct buffer *out;
	/* Neighbouring samples mostly have the same labels. */
	const struct profile_sample *labelled;
	struct buffer labels;
};

/* The first event also gives the period, and the type that viewers open with. */
static void write_types(struct writer *writer)
{
	const struct pprof_layout *layout = writer->layout;
	const struct profile *profile = writer->profile;
	struct tables *tables = writer->tables;
	struct buffer *out = writer->out;
	bool first = true;

	for (size_t i = 0; i < profile->event_count; i++) {
		struct event_columns *columns = &writer->events[i];
		struct sample_type type;

		columns->present |= layout->every_event;
		if (!columns->present)
			continue;
		layout->name_type(profile_string(profile, profile->events[i].name), &type);
		columns->has_count = type.count[0];
		if (columns->has_count)
			tables_write_value_type(tables, PROFILE_SAMPLE_TYPE, type.count, "count",
						out);
		tables_write_value_type(tables, PROFILE_SAMPLE_TYPE, type.value, type.unit, out);
		if (!first)
			continue;
		first = false;
		tables_write_value_type(tables, PROFILE_PERIOD_TYPE, type.period, type.unit, out);
		pb_add_number(out, PROFILE_PERIOD, profile->events[i].period);

		/* Samples from folded stacks have counts alone. */
		bool by_count = columns->has_count && !columns->has_values;

		pb_add_number(out, PROFILE_DEFAULT_TYPE,
			      tables_text(tables, by_count ? type.count : type.value));
	}
}

static bool has_key(const struct profile *profile, uint32_t set, uint32_t key)
{
	size_t count;
	const struct profile_label *labels = profile_label_set(profile, set, &count);

	for (size_t i = 0; i < count; i++)
		if (labels[i].key == key)
			return true;
	return false;
}

static void encode_label_set(struct writer *writer, uint32_t set, uint32_t overriding_set)
{
	size_t count;
	const struct profile_label *labels = profile_label_set(writer->profile, set, &count);

	for (size_t i = 0; i < count; i++) {
		if (label_is_private(writer->profile, &labels[i]) ||
		    has_key(writer->profile, overriding_set, labels[i].key))
			continue;

		size_t label = pb_begin(&writer->labels, SAMPLE_LABEL);

		pb_add_number(&writer->labels, TAG_KEY,
			      tables_string(writer->tables, labels[i].key));
		pb_add_number(&writer->labels, TAG_TEXT,
			      tables_string(writer->tables, labels[i].value));
		pb_end(&writer->labels, label);
	}
}

static void write_labels(struct writer *writer, const struct profile_sample *sample)
{
	const struct profile_sample *last = TAKE(writer->labelled, sample);

	if (!last || last->process != sample->process || last->thread != sample->thread) {
		buffer_truncate(&writer->labels, 0);
		if (!writer->layout->thread_labels_only)
			encode_label_set(writer, sample->process, sample->thread);
		encode_label_set(writer, sample->thread, 0);
	}
	writer->out->failed |= writer->labels.failed;
	buffer_add(writer->out, writer->labels.data, writer->labels.size);
}

static void write_sample(struct writer *writer, const struct profile_sample *sample)
{
	struct buffer *out = writer->out;
	size_t message = pb_begin(out, PROFILE_SAMPLE);

	tables_write_stack(writer->tables, SAMPLE_LOCATION, sample->stack, out);

	size_t values = pb_begin(out, SAMPLE_VALUE);

	for (size_t i = 0; i < writer->profile->event_count; i++) {
		if (writer->events[i].has_count)
			pb_add_varint(out, i == sample->event ? sample->count : 0);
		if (writer->events[i].present)
			pb_add_varint(out, i == sample->event ? sample->value : 0);
	}
	pb_end(out, values);
	write_labels(writer, sample);
	pb_end(out, message);
}

/* The mappings that stand for kinds are numbered after the profile's own. */
static uint32_t mapping_id(struct writer *writer, const struct profile_location *location)
{
	uint32_t mapping = location->mapping;

	if (mapping_of_kind[location->kind] && (!mapping || location->kind == FRAME_KERNEL))
		mapping = writer->profile->mappings.count + location->kind;
	return mapping ? tables_number(writer->tables, &writer->tables->mappings, mapping) : 0;
}

/* pprof takes the first mapping for the program. */
static void number_program_first(struct writer *writer, const struct profile_sample *sample)
{
	const struct profile *profile = writer->profile;
	const char *program = profile_sample_label(profile, sample, LABEL_EXECUTABLE);

	for (size_t i = 1; program && i < profile->mappings.count; i++) {
		const char *path = profile_string(profile, profile_mapping(profile, i)->path);

		if (text_equal(basename(path), program)) {
			tables_number(writer->tables, &writer->tables->mappings, i);
			return;
		}
	}
}

static void write_locations(struct writer *writer)
{
	struct tables *tables = writer->tables;

	for (size_t i = 0; i < tables->locations.count; i++) {
		const struct profile_location *location =
			profile_location(writer->profile, tables->locations.used[i]);
		size_t message = pb_begin(writer->out, PROFILE_LOCATION);

		pb_add_number(writer->out, LOCATION_ID, i + 1);
		pb_add_number(writer->out, LOCATION_MAPPING, mapping_id(writer, location));
		pb_add_number(writer->out, LOCATION_ADDRESS, location->address);
		tables_write_lines(tables, LOCATION_LINE, location, writer->out);
		pb_end(writer->out, message);
	}
}

static void write_mappings(struct writer *writer)
{
	struct tables *tables = writer->tables;
	struct buffer *out = writer->out;
	size_t own_count = writer->profile->mappings.count;

	for (size_t i = 0; i < tables->mappings.count; i++) {
		uint32_t number = tables->mappings.used[i];
		size_t message = pb_begin(out, PROFILE_MAPPING);

		pb_add_number(out, MAPPING_ID, i + 1);
		pb_add_number(out, MAPPING_END, MAPPING_LIMIT);
		if (number < own_count) {
			const struct profile_mapping *file =
				profile_mapping(writer->profile, number);

			pb_add_number(out, MAPPING_FILE, tables_string(tables, file->path));
			pb_add_number(out, MAPPING_BUILD_ID, tables_string(tables, file->build_id));
		} else {
			pb_add_number(out, MAPPING_FILE,
				      tables_text(tables, mapping_of_kind[number - own_count]));
		}
		/* Or a viewer would name frames after whatever file it finds at that path. */
		pb_add_number(out, MAPPING_HAS_FUNCTIONS, true);
		pb_end(out, message);
	}
}

static void write_functions(struct writer *writer)
{
	struct tables *tables = writer->tables;

	for (size_t i = 0; i < tables->functions.count; i++) {
		const struct profile_function *function =
			profile_function(writer->profile, tables->functions.used[i]);
		size_t message = pb_begin(writer->out, PROFILE_FUNCTION);

		pb_add_number(writer->out, FUNCTION_ID, i + 1);
		pb_add_number(writer->out, FUNCTION_NAME, tables_string(tables, function->name));
		pb_add_number(writer->out, FUNCTION_FILE, tables_string(tables, function->file));
		pb_end(writer->out, message);
	}
}

static void write_comment(struct writer *writer, const char *prefix, uint64_t number)
{
	char text[64];

	snprintf(text, sizeof(text), "%s%" PRIu64, prefix, number);
	pb_add_number(writer->out, PROFILE_COMMENT, tables_text(writer->tables, text));
}

int pprof_encode(const struct profile *profile, struct sample_range range,
		 const struct pprof_layout *layout, struct buffer *out)
{
	AUTO_CLEAR(tables_clear) struct tables tables = { .profile = profile };
	autofree struct event_columns *events = calloc(profile->event_count + 1, sizeof(*events));
	struct writer writer = { profile, &tables, layout, events, out };

	if (!events)
		return -ENOMEM;
	for (size_t i = 0; i < range.count; i++) {
		events[range.samples[i].event].present = true;
		events[range.samples[i].event].has_values |= range.samples[i].value != 0;
	}
	write_types(&writer);
	pb_add_number(out, PROFILE_TIME, profile->start_ns);
	pb_add_number(out, PROFILE_DURATION, layout->snapshot ? 0 : profile->duration_ns);
	if (layout->every_event && profile->taken) {
		write_comment(&writer, COMMENT_TAKEN, profile->taken);
		write_comment(&writer, COMMENT_LOST, profile->lost);
	}
	if (range.count)
		number_program_first(&writer, range.samples);
	for (size_t i = 0; i < range.count; i++)
		write_sample(&writer, &range.samples[i]);
	buffer_clear(&writer.labels);
	write_locations(&writer);
	write_mappings(&writer);
	write_functions(&writer);
	tables_write_strings(&tables, PROFILE_STRING, out);
	return tables.failed ? -ENOMEM : buffer_status(out);
}

int pprof_write(const struct profile *profile, const struct format_options *options,
		struct buffer *out)
{
	const struct pprof_layout layout = { .name_type = sample_type_usual, .every_event = true };
	AUTO_CLEAR(buffer_clear) struct buffer plain = {};
	int error = pprof_encode(profile, all_samples(profile), &layout, &plain);

	return error < 0 ? error : gzip_compress(plain.data, plain.size, out);
}
