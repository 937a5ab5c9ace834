#include "cli/top_table.h"

#include "base/array.h"
#include "base/text.h"
#include "format/spelling.h"

struct builder {
	struct top_table *table;
	const struct top_query *query;
	const struct profile *profile;
	const struct profile_sample *sample;
	size_t sample_number;
	struct buffer key;
	int error;
};

static char *printable_copy(const char *text)
{
	struct buffer copy = {};

	text_add_printable(&copy, text, strlen(text));
	if (!copy.failed && copy.data)
		return (char *)copy.data;
	buffer_clear(&copy);
	return strdup("");
}

/* Adds the sample to the row that builder->key names. */
static void count_in_row(struct builder *builder, const char *detail, bool self)
{
	struct top_table *table = builder->table;
	int number = intern_add(&table->keys, buffer_text(&builder->key), builder->key.size);
	struct top_row *row;

	if (number < 0 || ARRAY_RESERVE(table->rows, table->capacity, (size_t)number + 1)) {
		builder->error = -ENOMEM;
		return;
	}
	row = &table->rows[number];
	if (!row->key) {
		table->count = (size_t)number + 1;
		row->key = intern_get(&table->keys, number, NULL);
		row->name = printable_copy(row->key);
		row->detail = printable_copy(detail);
		if (!row->name || !row->detail)
			builder->error = -ENOMEM;
	}
	if (self)
		row->self += builder->sample->value;
	if (row->last_sample != builder->sample_number)
		row->total += builder->sample->value;
	row->last_sample = builder->sample_number;
}

static const char *label_or(const struct builder *builder, const char *key, const char *otherwise)
{
	const char *value = profile_sample_label(builder->profile, builder->sample, key);

	return value ? value : otherwise;
}

static bool key_is_within(const struct builder *builder, enum top_level level)
{
	const char *wanted = builder->query->within[level];

	return !wanted || text_equal(wanted, buffer_text(&builder->key));
}

/* These two leave the key in builder->key, and give the detail to show beside it. */
static const char *spell_owner(struct builder *builder, enum top_level level)
{
	const char *process = sample_process_name(builder->profile, builder->sample);
	const char *service = label_or(builder, LABEL_SERVICE, process);

	buffer_truncate(&builder->key, 0);
	if (level == TOP_SERVICES) {
		buffer_add_text(&builder->key, service);
		return label_or(builder, "k8s.namespace.name",
				label_or(builder, "systemd.unit", ""));
	}
	buffer_printf(&builder->key, "%s (%s)", process, label_or(builder, LABEL_PID, "?"));
	return service;
}

static const char *spell_function(struct builder *builder, const struct profile_location *location,
				  size_t line)
{
	const struct profile *profile = builder->profile;
	uint32_t file = profile_function(profile, location->lines[line].function)->file;

	buffer_truncate(&builder->key, 0);
	spell_frame(&builder->key, profile, location, line);
	return basename(profile_string(
		profile, file ? file : profile_mapping(profile, location->mapping)->path));
}

/* Counts every function of the stack, or only the first caller of the query's function. */
static void count_stack(struct builder *builder)
{
	size_t depth;
	const uint32_t *stack = profile_stack(builder->profile, builder->sample->stack, &depth);
	bool leaf = true, found = false, found_as_leaf = false;

	for (size_t i = 0; i < depth; i++) {
		const struct profile_location *location =
			profile_location(builder->profile, stack[i]);

		for (size_t line = 0; line < location->line_count; line++, leaf = false) {
			const char *file = spell_function(builder, location, line);

			if (builder->query->level == TOP_FUNCTIONS) {
				count_in_row(builder, file, leaf);
			} else if (key_is_within(builder, TOP_FUNCTIONS)) {
				found = true;
				found_as_leaf |= leaf;
			} else if (found) {
				count_in_row(builder, file, found_as_leaf);
				return;
			}
		}
	}
}

static void count_sample(struct builder *builder)
{
	enum top_level level = builder->query->level;

	for (enum top_level owner = TOP_SERVICES; owner <= TOP_PROCESSES; owner++) {
		spell_owner(builder, owner);
		if (!key_is_within(builder, owner))
			return;
	}
	builder->sample_number++;
	builder->table->total += builder->sample->value;
	builder->table->samples += builder->sample->count;
	if (!profile_stack_is_whole(builder->profile, builder->sample->stack))
		builder->table->incomplete += builder->sample->value;
	if (level <= TOP_PROCESSES)
		count_in_row(builder, spell_owner(builder, level), true);
	else
		count_stack(builder);
}

static void row_clear(struct top_row *row)
{
	free(row->name);
	free(row->detail);
}

static void keep_matches(struct top_table *table, const char *search)
{
	size_t kept = 0;

	for (size_t i = 0; i < table->count; i++) {
		struct top_row *row = &table->rows[i];

		if (strcasestr(row->name, search) || strcasestr(row->detail, search))
			table->rows[kept++] = *row;
		else
			row_clear(row);
	}
	table->count = kept;
}

static int compare_rows(const void *first, const void *second, void *by_total)
{
	const struct top_row *a = first, *b = second;

	if (!*(const bool *)by_total && a->self != b->self)
		return a->self < b->self ? 1 : -1;
	if (a->total != b->total)
		return a->total < b->total ? 1 : -1;
	return strcmp(a->key, b->key);
}

int top_table_build(struct top_table *table, struct profile *const *profiles, size_t profile_count,
		    const struct top_query *query)
{
	struct builder builder = { .table = table, .query = query };
	bool by_total = query->by_total || query->level == TOP_CALLERS;

	top_table_clear(table);
	for (size_t i = 0; i < profile_count; i++) {
		builder.profile = profiles[i];
		table->duration_ns += profiles[i]->duration_ns;
		table->lost += profiles[i]->lost;
		for (size_t j = 0; j < profiles[i]->sample_count && !builder.error; j++) {
			builder.sample = &profiles[i]->samples[j];
			count_sample(&builder);
		}
	}
	buffer_clear(&builder.key);
	if (builder.error) {
		top_table_clear(table);
		return builder.error;
	}
	keep_matches(table, query->search);
	if (table->count)
		qsort_r(table->rows, table->count, sizeof(*table->rows), compare_rows, &by_total);
	return 0;
}

void top_table_clear(struct top_table *table)
{
	for (size_t i = 0; i < table->count; i++)
		row_clear(&table->rows[i]);
	free(table->rows);
	intern_clear(&table->keys);
	*table = (struct top_table){};
}
