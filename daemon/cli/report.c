#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "config/moment.h"
#include "profile/event.h"
#include "store/history.h"

struct report {
	const struct settings *settings;
	struct profile_filter filter;
	char *adopted_event;
	bool has_read;
	struct buffer empty_reason;
	struct problem problem;
};

static void add_time(struct buffer *out, const char *before, uint64_t ns)
{
	time_t seconds = (time_t)(ns / SECOND_NS);
	struct tm parts;
	char text[64];

	strftime(text, sizeof(text), "%F %T %Z", localtime_r(&seconds, &parts));
	buffer_printf(out, "%s%s", before, text);
}

static void explain_range(struct report *report, const struct store_scan_result *scan)
{
	struct buffer *out = &report->empty_reason;

	if (scan->batches || out->size)
		return;
	if (!scan->newest_ns) {
		buffer_printf(out, "%s holds no batch yet; `hostprof run` writes one each interval",
			      report->settings->store.directory);
		return;
	}
	add_time(out, "nothing is stored for that time; the store spans ", scan->oldest_ns);
	add_time(out, " to ", scan->newest_ns);
}

static int read_store(struct report *report, const char *since, const char *until,
		      struct profile **out)
{
	struct store_scan_result scan = {};
	uint64_t since_ns = 0, until_ns = 0;

	if (moment_parse_range(since, until, realtime_ns(), &since_ns, &until_ns,
			       &report->problem) < 0)
		return report->problem.error = -EINVAL;

	int result = history_query(report->settings->store.directory, since_ns, until_ns,
				   &report->filter, out, &scan, &report->problem);

	report->has_read = true;
	if (scan.corrupt)
		log_warning("%" PRIu64 " corrupt batch%s left out", scan.corrupt,
			    scan.corrupt == 1 ? " was" : "es were");
	if (result == 0)
		explain_range(report, &scan);
	return result;
}

static const char *event_name(const struct profile *profile, size_t event)
{
	return profile_string(profile, profile->events[event].name);
}

static bool holds_asked_event(const struct report *report, const struct profile *profile)
{
	for (size_t held = 0; held < profile->event_count; held++)
		for (size_t asked = 0; asked < report->filter.event_count; asked++)
			if (text_equal(event_name(profile, held), report->filter.events[asked]))
				return true;
	return false;
}

/* A file need not hold CPU samples: unless -e says otherwise, the first file decides. */
static void check_events(struct report *report, const char *path, const struct profile *profile)
{
	AUTO_CLEAR(buffer_clear) struct buffer held = {};
	bool undecided = !TAKE(report->has_read, true) && !settings_has(report->settings, "events");

	if (!profile->event_count || holds_asked_event(report, profile))
		return;
	if (undecided && (report->adopted_event = strdup(event_name(profile, 0)))) {
		report->filter.events = (const char *const *)&report->adopted_event;
		return;
	}
	for (size_t i = 0; i < profile->event_count; i++)
		buffer_printf(&held, "%s%s", i ? ", " : "", event_name(profile, i));
	log_warning("%s holds %s, and no %s; choose with -e", path, buffer_text(&held),
		    report->filter.events[0]);
}

static int read_files(struct report *report, const struct text_list *paths, struct profile **out)
{
	AUTO(profile_merger_free) struct profile_merger *merger = NULL;
	int result = 0;

	for (size_t i = 0; result == 0 && i < paths->count; i++) {
		AUTO(profile_free) struct profile *profile = NULL;

		if (format_read_file(paths->items[i], report->filter.events[0], &profile,
				     &report->problem) < 0)
			return report->problem.error = -EBADMSG;
		check_events(report, paths->items[i], profile);
		result = merger ? 0 : profile_merger_new(&report->filter, &merger);
		result = result ?: profile_merger_add(merger, profile);
	}
	result = result ?: profile_merger_finish(merger, out);
	return result < 0 ? problem_set(&report->problem, result, "cannot merge the files: %m") : 0;
}

static int check_usage(struct report *report)
{
	const struct settings *settings = report->settings;

	if (settings->operands.count && (settings->since || settings->until))
		return problem_set(
			&report->problem, -EINVAL,
			"--since and --until choose from the store; leave them or %s out",
			settings->operands.items[0]);
	if (settings->bases.count && (settings->base_since || settings->base_until))
		return problem_set(&report->problem, -EINVAL,
				   "give either --base or --base-since and --base-until");
	return profile_filter_check(&report->filter, &report->problem);
}

static int make_report(struct report *report)
{
	const struct settings *settings = report->settings;
	AUTO_CLEAR(output_close) struct output output = {};
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(profile_free) struct profile *base = NULL;

	if (check_usage(report) < 0 || output_open_profile(&output, settings, &report->problem) < 0)
		return report->problem.error;
	report->filter.keep_labels = output.format->labels;

	int result = settings->operands.count
			     ? read_files(report, &settings->operands, &profile)
			     : read_store(report, settings->since, settings->until, &profile);
	if (result == 0 && settings->bases.count)
		result = read_files(report, &settings->bases, &base);
	if (result == 0 && (settings->base_since || settings->base_until))
		result = read_store(report, settings->base_since, settings->base_until, &base);
	if (result < 0 || !profile)
		return report->problem.error;
	if (!report->empty_reason.size)
		buffer_printf(
			&report->empty_reason, "there is no %s sample%s", report->filter.events[0],
			settings->where.count ? " that meets --where" : "; -e picks the event");

	const struct format_options options = { .base = base,
						.empty_reason =
							buffer_text(&report->empty_reason) };

	if (!profile->sample_count || (base && !base->sample_count))
		log_warning("the %s is empty: %s", profile->sample_count ? "base" : "profile",
			    options.empty_reason);
	return output_write_profile(&output, profile, &options, &report->problem);
}

int command_report(const struct settings *settings)
{
	struct report report = { settings,
				 { .events = text_list_items(&settings->events),
				   .event_count = settings->events.count,
				   .where = text_list_items(&settings->where),
				   .where_count = settings->where.count } };
	int result = make_report(&report);

	buffer_clear(&report.empty_reason);
	free(report.adopted_event);
	return result < 0 ? command_fail(&report.problem) : EXIT_SUCCESS;
}
