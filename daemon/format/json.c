#include "format/json.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "format/sample_type.h"

static const char *const kind_names[] = {
	[FRAME_NATIVE] = "native", [FRAME_KERNEL] = "kernel", [FRAME_MARK] = "mark",
	[FRAME_JIT] = "jit",       [FRAME_GO] = "go",         [FRAME_JAVA] = "java",
	[FRAME_DOTNET] = "dotnet", [FRAME_PYTHON] = "python", [FRAME_JAVASCRIPT] = "javascript",
	[FRAME_RUBY] = "ruby",     [FRAME_PHP] = "php",
};
_Static_assert(ARRAY_SIZE(kind_names) == FRAME_KIND_COUNT, "and page/colours.js needs it too");

/* Only what the samples use is written, since the rest may be another user's. */
struct table {
	uint32_t *numbers; /* by the profile's number: the position in `text`, + 1 */
	uint32_t count;
	struct buffer text;
};

struct writer {
	const struct profile *profile;
	struct table strings, locations, labels;
};

static void writer_clear(struct writer *writer)
{
	struct table *tables[] = { &writer->strings, &writer->locations, &writer->labels };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		free(tables[i]->numbers);
		buffer_clear(&tables[i]->text);
	}
}

/* True when the entry is new, and the caller must write it. */
static bool table_begin_entry(struct table *table, uint32_t number)
{
	if (table->numbers[number])
		return false;
	if (table->count)
		buffer_add_byte(&table->text, ',');
	table->numbers[number] = ++table->count;
	return true;
}

static void add_quoted(struct buffer *out, const char *text)
{
	buffer_add_byte(out, '"');
	for (const uint8_t *byte = (const uint8_t *)text; *byte; byte++)
		if (*byte < ' ' || *byte == '"' || *byte == '\\' || *byte == '<')
			buffer_printf(out, "\\u%04x", *byte);
		else
			buffer_add_byte(out, *byte);
	buffer_add_byte(out, '"');
}

static uint32_t use_string(struct writer *writer, uint32_t string)
{
	if (table_begin_entry(&writer->strings, string))
		add_quoted(&writer->strings.text, profile_string(writer->profile, string));
	return writer->strings.numbers[string] - 1;
}

static void write_location(struct writer *writer, const struct profile_location *location)
{
	struct buffer *out = &writer->locations.text;
	uint32_t binary = profile_mapping(writer->profile, location->mapping)->path;

	buffer_printf(out, "[%u", location->kind);
	for (size_t i = location->line_count; i-- > 0;) {
		const struct profile_line *line = &location->lines[i];
		const struct profile_function *function =
			profile_function(writer->profile, line->function);
		uint32_t name = use_string(writer, function->name);
		uint32_t file = use_string(writer, function->file ? function->file : binary);

		buffer_printf(out, ",%u,%u,%u", name, file, line->line);
	}
	buffer_add_byte(out, ']');
}

static uint32_t use_location(struct writer *writer, uint32_t location)
{
	if (table_begin_entry(&writer->locations, location))
		write_location(writer, profile_location(writer->profile, location));
	return writer->locations.numbers[location] - 1;
}

static void write_labels(struct writer *writer, const struct profile_label *labels, size_t count)
{
	struct buffer *out = &writer->labels.text;
	const char *comma = "";

	buffer_add_byte(out, '[');
	for (size_t i = 0; i < count; i++) {
		if (text_after(profile_string(writer->profile, labels[i].key),
			       LABEL_PRIVATE_PREFIX))
			continue;
		buffer_printf(out, "%s%u", comma, use_string(writer, labels[i].key));
		buffer_printf(out, ",%u", use_string(writer, labels[i].value));
		comma = ",";
	}
	buffer_add_byte(out, ']');
}

static uint32_t use_labels(struct writer *writer, uint32_t set)
{
	size_t count;
	const struct profile_label *labels = profile_label_set(writer->profile, set, &count);

	if (table_begin_entry(&writer->labels, set))
		write_labels(writer, labels, count);
	return writer->labels.numbers[set] - 1;
}

/* Two stacks, from their roots. */
struct stack_pair {
	const uint32_t *first, *second;
	size_t first_rest, second_rest, shared;
};

static struct stack_pair pair_stacks(const struct profile *profile, uint32_t first, uint32_t second)
{
	struct stack_pair pair = {};

	pair.first = profile_stack(profile, first, &pair.first_rest);
	pair.second = profile_stack(profile, second, &pair.second_rest);
	while (pair.first_rest && pair.second_rest &&
	       pair.first[pair.first_rest - 1] == pair.second[pair.second_rest - 1])
		pair.first_rest--, pair.second_rest--, pair.shared++;
	return pair;
}

static int compare_by_stack(const void *first, const void *second, void *context)
{
	const struct profile *profile = context;
	struct stack_pair pair =
		pair_stacks(profile, profile->samples[*(const size_t *)first].stack,
			    profile->samples[*(const size_t *)second].stack);

	if (!pair.first_rest || !pair.second_rest)
		return !pair.second_rest - !pair.first_rest;
	return pair.first[pair.first_rest - 1] < pair.second[pair.second_rest - 1] ? -1 : 1;
}

static bool starts_stack(const struct profile *profile, const size_t *order, size_t i)
{
	return !i || profile->samples[order[i]].stack != profile->samples[order[i - 1]].stack;
}

/* Sorted stacks share long beginnings, and each says only how it differs from the one before. */
static void write_stacks(struct writer *writer, const size_t *order, struct buffer *out)
{
	const struct profile *profile = writer->profile;
	uint32_t previous = 0;

	for (size_t i = 0; i < profile->sample_count; i++) {
		uint32_t stack = profile->samples[order[i]].stack;
		struct stack_pair pair;

		if (!starts_stack(profile, order, i))
			continue;
		pair = pair_stacks(profile, previous, stack);
		buffer_printf(out, "%s[%zu", i ? "," : "", pair.shared);
		while (pair.second_rest--)
			buffer_printf(out, ",%u",
				      use_location(writer, pair.second[pair.second_rest]));
		buffer_add_byte(out, ']');
		previous = stack;
	}
}

/* Folded stacks count CPU samples without saying how long one is. */
static bool has_counts_only(const struct profile *profile, uint32_t event)
{
	return !profile->events[event].period &&
	       text_equal(profile_string(profile, profile->events[event].name), EVENT_CPU);
}

static void write_samples(struct writer *writer, const size_t *order, struct buffer *out)
{
	const struct profile *profile = writer->profile;
	size_t stacks = 0;

	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[order[i]];
		uint32_t process = use_labels(writer, sample->process);
		uint32_t thread = use_labels(writer, sample->thread);

		stacks += starts_stack(profile, order, i);
		buffer_printf(out, "%s[%u,%zu,%u,%u,%" PRId64 ",%" PRId64 "]", i ? "," : "",
			      sample->event, stacks - 1, process, thread, sample->count,
			      has_counts_only(profile, sample->event) ? sample->count
								      : sample->value);
	}
}

static void write_heading(const struct profile *profile, struct buffer *out)
{
	/* In integers, since the locale may spell fractions with a comma. */
	buffer_printf(out,
		      "\"version\":1,\"start\":%llue-3,\"duration\":%llue-3,\"taken\":%" PRIu64
		      ",\"lost\":%" PRIu64 ",\"thinned\":%s,\"kinds\":[",
		      profile->start_ns / MILLISECOND_NS, profile->duration_ns / MILLISECOND_NS,
		      profile->taken, profile->lost, profile->thinned ? "true" : "false");
	for (size_t i = 0; i < ARRAY_SIZE(kind_names); i++)
		buffer_printf(out, "%s\"%s\"", i ? "," : "", kind_names[i]);
	buffer_add_text(out, "],\"events\":[");
	for (size_t i = 0; i < profile->event_count; i++) {
		struct event_meaning event =
			event_meaning(profile_string(profile, profile->events[i].name));

		buffer_printf(out, "%s{\"name\":", i ? "," : "");
		add_quoted(out, event.name);
		buffer_printf(out, ",\"unit\":\"%s\",\"live\":%s}",
			      unit_name(has_counts_only(profile, i) ? UNIT_COUNT : event.unit),
			      event.live ? "true" : "false");
	}
	buffer_add_byte(out, ']');
}

static void write_table(const char *name, const struct table *table, struct buffer *out)
{
	buffer_printf(out, ",\"%s\":[", name);
	buffer_add(out, buffer_text(&table->text), table->text.size);
	buffer_add_byte(out, ']');
	out->failed |= table->text.failed;
}

int json_write(const struct profile *profile, const struct format_options *options,
	       struct buffer *out)
{
	autofree size_t *order = calloc(profile->sample_count + 1, sizeof(*order));
	AUTO_CLEAR(writer_clear)
	struct writer writer = {
		.profile = profile,
		.strings.numbers = calloc(profile->strings.count + 1, sizeof(uint32_t)),
		.locations.numbers = calloc(profile->locations.count + 1, sizeof(uint32_t)),
		.labels.numbers = calloc(profile->label_sets.count + 1, sizeof(uint32_t)),
	};

	if (!order || !writer.strings.numbers || !writer.locations.numbers ||
	    !writer.labels.numbers)
		return -ENOMEM;
	for (size_t i = 0; i < profile->sample_count; i++)
		order[i] = i;
	qsort_r(order, profile->sample_count, sizeof(*order), compare_by_stack, (void *)profile);

	buffer_add_byte(out, '{');
	write_heading(profile, out);
	buffer_add_text(out, ",\"stacks\":[");
	write_stacks(&writer, order, out);
	buffer_add_text(out, "],\"samples\":[");
	write_samples(&writer, order, out);
	buffer_add_byte(out, ']');
	write_table("locations", &writer.locations, out);
	write_table("labels", &writer.labels, out);
	write_table("strings", &writer.strings, out);
	if (options && options->title) {
		AUTO_CLEAR(buffer_clear) struct buffer title = {};

		text_add_repaired(&title, options->title, strlen(options->title));
		buffer_add_text(out, ",\"title\":");
		add_quoted(out, buffer_text(&title));
	}
	buffer_add_byte(out, '}');
	return buffer_status(out);
}
