#include "format/summary.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "format/spelling.h"

#define TOP_FUNCTIONS 20
#define TOP_PROCESSES 10

struct row {
	const char *name;
	int64_t self, total;
	size_t last_sample; /* + 1: recursion counts once towards the total */
};

struct ranking {
	struct intern names;
	struct row *rows;
	size_t capacity;
};

struct tally {
	struct ranking functions, processes;
	struct buffer name;
	int64_t count, value, weight, whole_weight;
	int64_t reference; /* the weight that is 100% */
	enum event_unit unit;
	bool is_difference, failed;
};

static void tally_clear(struct tally *tally)
{
	intern_clear(&tally->functions.names);
	intern_clear(&tally->processes.names);
	free(tally->functions.rows);
	free(tally->processes.rows);
	buffer_clear(&tally->name);
}

/* Credits the row that tally->name names, and empties that name. */
static void credit(struct tally *tally, struct ranking *ranking, size_t sample, int64_t weight,
		   bool is_leaf)
{
	int number = intern_add(&ranking->names, tally->name.data, tally->name.size);

	if (number < 0 || tally->name.failed ||
	    ARRAY_RESERVE(ranking->rows, ranking->capacity, number + 1UL) < 0) {
		tally->failed = true;
		return;
	}
	buffer_truncate(&tally->name, 0);

	struct row *row = &ranking->rows[number];

	row->name = intern_get(&ranking->names, number, NULL);
	if (is_leaf)
		row->self = saturating_sum(row->self, weight);
	if (row->last_sample != sample + 1)
		row->total = saturating_sum(row->total, weight);
	row->last_sample = sample + 1;
}

static void tally_sample(struct tally *tally, const struct profile *profile, size_t number)
{
	const struct profile_sample *sample = &profile->samples[number];
	const char *process = sample_process_name(profile, sample);
	int64_t weight = sample_weight(profile, sample);
	size_t depth;
	const uint32_t *stack = profile_stack(profile, sample->stack, &depth);

	tally->count = saturating_sum(tally->count, sample->count);
	tally->value = saturating_sum(tally->value, sample->value);
	tally->weight = saturating_sum(tally->weight, weight);
	if (profile_stack_is_whole(profile, sample->stack))
		tally->whole_weight = saturating_sum(tally->whole_weight, weight);
	text_add_printable(&tally->name, process, strlen(process));
	credit(tally, &tally->processes, number, weight, true);
	for (size_t i = 0; i < depth; i++) {
		const struct profile_location *location = profile_location(profile, stack[i]);

		for (size_t line = 0; line < location->line_count; line++) {
			spell_frame(&tally->name, profile, location, line);
			credit(tally, &tally->functions, number, weight, !i && !line);
		}
	}
}

static int compare_rows(const struct row *a, const struct row *b, int64_t of_a, int64_t of_b)
{
	if (llabs(of_a) != llabs(of_b))
		return llabs(of_a) > llabs(of_b) ? -1 : 1;
	return strcmp(a->name, b->name);
}

static int by_self(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return compare_rows(a, b, a->self, b->self);
}

static int by_total(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return compare_rows(a, b, a->total, b->total);
}

static double percent(double part, double whole)
{
	return whole != 0 ? 100 * part / whole : 0;
}

static void write_cell(struct tally *tally, int64_t weight, struct buffer *out)
{
	buffer_truncate(&tally->name, 0);
	if (tally->is_difference && weight > 0)
		buffer_add_byte(&tally->name, '+');
	spell_amount(&tally->name, weight, tally->unit);
	buffer_printf(out, tally->is_difference ? "%+7.1f%% %10s  " : "%7.1f%% %10s  ",
		      percent((double)weight, (double)tally->reference), buffer_text(&tally->name));
}

static void write_functions(struct tally *tally, bool self, struct buffer *out)
{
	struct row *rows = tally->functions.rows;
	size_t count = tally->functions.names.count;

	if (!count)
		return;
	qsort(rows, count, sizeof(*rows), self ? by_self : by_total);
	buffer_printf(out, "\n%19s  %19s  top functions by %s\n", "self", "total",
		      self ? "self" : "total");
	for (size_t i = 0; i < MIN(count, TOP_FUNCTIONS); i++) {
		if (!(self ? rows[i].self : rows[i].total))
			break;
		write_cell(tally, rows[i].self, out);
		write_cell(tally, rows[i].total, out);
		buffer_printf(out, "%s\n", rows[i].name);
	}
}

static void write_processes(struct tally *tally, struct buffer *out)
{
	struct row *rows = tally->processes.rows;
	size_t count = tally->processes.names.count;

	qsort(rows, count, sizeof(*rows), by_total);
	buffer_printf(out, "\n%19s  top processes\n", "total");
	for (size_t i = 0; i < MIN(count, TOP_PROCESSES); i++) {
		write_cell(tally, rows[i].total, out);
		buffer_printf(out, "%s\n", rows[i].name);
	}
}

static int64_t weight_of_event(const struct profile *profile, const char *event)
{
	int64_t sum = 0;

	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];

		if (text_equal(profile_string(profile, profile->events[sample->event].name), event))
			sum = saturating_sum(sum, sample_weight(profile, sample));
	}
	return sum;
}

static void write_totals(const struct tally *tally, const char *event, struct buffer *out)
{
	if (tally->is_difference) {
		spell_amount(out, tally->weight, tally->unit);
		buffer_printf(out, " (%+.1f%%) from the base's ",
			      percent((double)tally->weight, (double)tally->reference));
		spell_amount(out, tally->reference, tally->unit);
		buffer_add_text(out, "; shares are of the base\n");
		return;
	}
	spell_amount(out, tally->weight, tally->unit);
	if (text_equal(event, EVENT_CPU)) {
		buffer_add_text(out, tally->count == 1 ? " sample" : " samples");
		if (tally->value) {
			buffer_add_text(out, ", ");
			spell_amount(out, tally->value, UNIT_NANOSECONDS);
			buffer_add_text(out, " of CPU time");
		}
	}
	buffer_printf(out, ", %.1f%% in whole stacks\n",
		      percent((double)tally->whole_weight, (double)tally->weight));
}

static int write_event(const struct profile *profile, uint32_t event, const struct profile *base,
		       struct buffer *out)
{
	const char *name = profile_string(profile, profile->events[event].name);
	AUTO_CLEAR(tally_clear)
	struct tally tally = { .unit = weight_unit(name), .is_difference = base != NULL };

	for (size_t i = 0; i < profile->sample_count && !tally.failed; i++)
		if (profile->samples[i].event == event)
			tally_sample(&tally, profile, i);
	if (tally.failed)
		return -ENOMEM;
	tally.reference = base ? weight_of_event(base, name) : tally.weight;

	text_add_printable(out, name, strlen(name));
	buffer_add_text(out, ": ");
	if (!tally.processes.names.count) {
		buffer_add_text(out, "no samples\n");
		return 0;
	}
	write_totals(&tally, name, out);
	write_processes(&tally, out);
	write_functions(&tally, true, out);
	write_functions(&tally, false, out);
	return 0;
}

static void write_line(struct buffer *out, const char *text)
{
	text_add_printable(out, text, strlen(text));
	buffer_add_byte(out, '\n');
}

static void write_heading(const struct profile *profile, const struct format_options *options,
			  struct buffer *out)
{
	time_t start = (time_t)(profile->start_ns / SECOND_NS);
	struct tm local;
	char date[64];

	if (options->title)
		write_line(out, options->title);
	if (start && localtime_r(&start, &local) &&
	    strftime(date, sizeof(date), "%Y-%m-%d %H:%M:%S %Z", &local)) {
		buffer_printf(out, "From %s, for ", date);
		spell_amount(out, (int64_t)profile->duration_ns, UNIT_NANOSECONDS);
		buffer_add_byte(out, '\n');
	}
	if (profile->taken)
		buffer_printf(out, "%" PRIu64 " samples taken, %" PRIu64 " lost (%.1f%%)\n",
			      profile->taken, profile->lost,
			      percent((double)profile->lost, (double)profile->taken));
	if (profile->thinned)
		buffer_add_text(out, "Thinned out to fit in memory: small shares are estimates\n");
}

int summary_write(const struct profile *profile, const struct format_options *options,
		  struct buffer *out)
{
	size_t start = out->size;

	write_heading(profile, options, out);
	if (!profile->sample_count) {
		buffer_add_text(out, options->empty_reason ? "No samples: " : "No samples.");
		write_line(out, options->empty_reason ?: "");
		return buffer_status(out);
	}
	for (size_t i = 0; i < profile->event_count; i++) {
		if (out->size > start)
			buffer_add_byte(out, '\n');

		int error = write_event(profile, i, options->base, out);

		if (error < 0)
			return error;
	}
	return buffer_status(out);
}
