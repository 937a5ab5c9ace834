/* Amounts and times as people type them, and the rules for labels. */
#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "config/moment.h"
#include "config/quantity.h"
#include "config/settings.h"
#include "config/yaml_file.h"
#include "unit.h"

#define HOUR 3600ULL
#define DAY (24 * HOUR)
#define MIDNIGHT 1769814000ULL /* at the start of 31 January 2026, in Central Europe */
#define NOW (MIDNIGHT + 3 * HOUR + 1800)

struct example {
	const char *text;
	uint64_t value;
};

static void durations_and_sizes_read_as_typed(void **state)
{
	static const struct example milliseconds[] = {
		{ "10 s", 10000 },       { "1h30m", 5400000 }, { ".5", 500 },
		{ "2 Minutes", 120000 }, { " 250ms ", 250 },   { "1w", 7 * DAY * 1000 }
	};
	static const struct example sizes[] = { { "64MiB", 64 << 20 },  { "64Mi", 64 << 20 },
						{ "64m", 64 << 20 },    { "64 MB", 64000000 },
						{ "1.5G", 3ULL << 29 }, { "1_000", 1000 } };
	static const char *const neither[] = { "",      "s",   "1h30", "1,5",
					       "1 000", "1e3", "0x10", "1..2" };
	char text[QUANTITY_TEXT_SIZE];
	uint64_t value;

	for (size_t i = 0; i < ARRAY_SIZE(milliseconds); i++) {
		assert_int_equal(quantity_parse_duration(milliseconds[i].text, &value), 0);
		assert_int_equal(value, milliseconds[i].value * MILLISECOND_NS);
	}
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		assert_int_equal(quantity_parse_size(sizes[i].text, &value), 0);
		assert_int_equal(quantity_parse_size(quantity_format_size(value, text), &value), 0);
		assert_int_equal(value, sizes[i].value);
	}
	for (size_t i = 0; i < ARRAY_SIZE(neither); i++) {
		assert_int_equal(quantity_parse_duration(neither[i], &value), -EINVAL);
		assert_int_equal(quantity_parse_size(neither[i], &value), -EINVAL);
	}
	assert_int_equal(quantity_parse_duration("9999999d", &value), -ERANGE);
	assert_int_equal(quantity_parse_count("1.000", NULL, &value), -EINVAL);
}

static void times_read_as_typed(void **state)
{
	static const struct example examples[] = {
		{ "now", NOW },
		{ "10m", NOW - 600 },
		{ "-1h", NOW - HOUR },
		{ "2 days ago", NOW - 2 * DAY },
		{ "90", NOW - 90 },
		{ "03:00", MIDNIGHT + 3 * HOUR },
		{ "4:00", MIDNIGHT - 20 * HOUR },
		{ "3pm", MIDNIGHT - 9 * HOUR },
		{ "01:00Z", MIDNIGHT + 2 * HOUR },
		{ "Today", MIDNIGHT },
		{ "yesterday 14:30", MIDNIGHT - DAY + 14 * HOUR + 1800 },
		{ "2026-01-31", MIDNIGHT },
		{ "2026/01/30 03:00:05", MIDNIGHT - 21 * HOUR + 5 },
		{ "2026-01-31T00:00:00Z", MIDNIGHT + HOUR },
		{ "2026-01-31T00:00:00-05:00", MIDNIGHT + 6 * HOUR },
		{ "2025-07-01", MIDNIGHT - 214 * DAY - HOUR },
		{ "@5", 5 },
		{ "1769814000", MIDNIGHT },
		{ "1769814000000", MIDNIGHT },
	};
	static const char *const bad[] = { "",      "01/02/2026", "26-01-31", "2026-02-30",
					   "25:00", "9999-01-01", "soon",     "20260131" };
	uint64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
		assert_int_equal(moment_parse(examples[i].text, NOW * SECOND_NS, &ns), 0);
		assert_int_equal(ns, examples[i].value * SECOND_NS);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(moment_parse(bad[i], NOW * SECOND_NS, &ns), -EINVAL);
}

static void assert_range(const char *since, const char *until, uint64_t start, uint64_t end)
{
	uint64_t since_ns, until_ns;

	assert_int_equal(
		moment_parse_range(since, until, NOW * SECOND_NS, &since_ns, &until_ns, NULL), 0);
	assert_int_equal(since_ns, start * SECOND_NS);
	assert_int_equal(until_ns, end * SECOND_NS);
}

static void the_end_of_a_range_follows_its_start(void **state)
{
	assert_range("03:00", "04:00", MIDNIGHT + 3 * HOUR, MIDNIGHT + 4 * HOUR);
	assert_range("23:00", "01:00", MIDNIGHT - HOUR, MIDNIGHT + HOUR);
	assert_range("2026-01-29 10:00", "11:00", MIDNIGHT - 38 * HOUR, MIDNIGHT - 37 * HOUR);
}

static bool is_profiled(const struct settings *settings, const char *service, const char *team)
{
	AUTO_CLEAR(labels_clear) struct labels labels = {};

	labels_set(&labels, LABEL_SERVICE, service);

	bool profiled = rules_apply(&settings->rules, &labels, NULL);

	assert_string_equal(labels_get(&labels, "team") ?: "", team);
	return profiled;
}

static void the_first_rule_that_matches_decides(void **state)
{
	static const char text[] = "rules:\n"
				   "- exclude: {service.name: db-test}\n"
				   "- {include: {service.name: db*}, set: {owner: storage}}\n"
				   "- rename: {owner: team}\n"
				   "- include: {service.name: ''}\n";
	AUTO(settings_free) struct settings *settings = calloc(1, sizeof(*settings));

	assert_int_equal(yaml_file_apply(settings, "x", text, strlen(text), &(struct problem){}),
			 0);
	assert_true(is_profiled(settings, "db", "storage"));
	assert_false(is_profiled(settings, "db-test", "storage"));
	assert_false(is_profiled(settings, "web", ""));
	assert_true(is_profiled(settings, NULL, ""));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_and_sizes_read_as_typed),
		cmocka_unit_test(times_read_as_typed),
		cmocka_unit_test(the_end_of_a_range_follows_its_start),
		cmocka_unit_test(the_first_rule_that_matches_decides),
	};

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
	tzset();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
