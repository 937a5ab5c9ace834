#include "config/moment.h"

#include <ctype.h>
#include <errno.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "config/quantity.h"

#define LONGEST_MOMENT 64
#define LONGEST_AGE_DIGITS 7
#define FIRST_UNIX_SECOND 100000000ULL /* 1973 */
#define FIRST_UNIX_MILLISECOND 100000000000ULL
#define LAST_SECOND (INT64_MAX / (int64_t)SECOND_NS)

/* A date, a time of day or both. */
struct calendar_time {
	struct tm parts;
	uint64_t fraction_ns;
	bool has_date, has_zone;
	long zone_offset;
};

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " ");
}

static const char *read_date(const char *text, struct tm *parts)
{
	static const char *const formats[] = { "%Y-%m-%d", "%Y/%m/%d" };
	const char *rest;

	if ((rest = text_after(text, "today")))
		return rest;
	if ((rest = text_after(text, "yesterday"))) {
		parts->tm_mday--;
		return rest;
	}
	/* With a shorter year, the order of the fields would be a guess. */
	for (size_t i = 0; strspn(text, "0123456789") == 4 && i < ARRAY_SIZE(formats); i++) {
		struct tm date = {};

		if (!(rest = strptime(text, formats[i], &date)))
			continue;
		struct tm normal = date;

		timegm(&normal);
		if (normal.tm_mday != date.tm_mday)
			return NULL;
		*parts = date;
		return rest;
	}
	return NULL;
}

static const char *read_clock(const char *text, struct calendar_time *time)
{
	static const char *const formats[] = { "%I:%M:%S %p", "%I:%M %p", "%I %p", "%H:%M:%S",
					       "%H:%M" };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		struct tm clock = {};
		const char *rest = strptime(text, formats[i], &clock);

		if (!rest)
			continue;
		time->parts.tm_hour = clock.tm_hour;
		time->parts.tm_min = clock.tm_min;
		time->parts.tm_sec = clock.tm_sec;
		if (*rest == '.' && text_equal(formats[i], "%H:%M:%S"))
			for (uint64_t weight = SECOND_NS / 10; isdigit((unsigned char)*++rest);
			     weight /= 10)
				time->fraction_ns += (*rest - '0') * weight;
		return rest;
	}
	return NULL;
}

static const char *read_zone(const char *text, struct calendar_time *time)
{
	struct tm zone = {};
	const char *rest = text_after(text, "utc") ?: text_after(text, "z");

	if (!rest && !(rest = strptime(text, "%z", &zone)))
		return text;
	time->has_zone = true;
	time->zone_offset = zone.tm_gmtoff;
	return rest;
}

static int read_calendar_time(const char *text, uint64_t now_ns, struct calendar_time *time)
{
	time_t now = (time_t)(now_ns / SECOND_NS);

	*time = (struct calendar_time){};
	localtime_r(&now, &time->parts);
	time->parts.tm_hour = time->parts.tm_min = time->parts.tm_sec = 0;

	const char *rest = read_date(text, &time->parts);

	time->has_date = rest != NULL;
	text = rest ? skip_spaces(rest + (*rest == 't')) : text;
	rest = read_clock(text, time);
	if (!rest && !time->has_date)
		return -EINVAL;
	return *read_zone(skip_spaces(rest ?: text), time) ? -EINVAL : 0;
}

static int64_t seconds_of(const struct calendar_time *time, int days_later)
{
	struct tm parts = time->parts;

	parts.tm_mday += days_later;
	parts.tm_isdst = -1;
	return time->has_zone ? timegm(&parts) - time->zone_offset : mktime(&parts);
}

/* A time of day is the first one after `after_ns`; if that is 0, the last one before now. */
static int parse_calendar(const char *text, uint64_t now_ns, uint64_t after_ns, uint64_t *out)
{
	struct calendar_time time;
	int64_t anchor = (int64_t)((after_ns ?: now_ns) / SECOND_NS);
	int days = 0;

	if (read_calendar_time(text, now_ns, &time) < 0)
		return -EINVAL;
	if (!time.has_date) {
		read_calendar_time(text, after_ns ?: now_ns, &time);
		for (days = 1; days > -2 && seconds_of(&time, days) > anchor;)
			days--;
		days += after_ns != 0;
	}
	int64_t seconds = seconds_of(&time, days);

	if (seconds < 0 || seconds >= LAST_SECOND)
		return -EINVAL;
	*out = seconds * SECOND_NS + time.fraction_ns;
	return 0;
}

static int parse_unix_time(const char *text, uint64_t *out)
{
	bool marked = *text == '@';
	uint64_t number;

	text += marked;
	if (text[strspn(text, "0123456789.")])
		return -EINVAL;
	if (quantity_parse_count(text, NULL, &number) == 0 && number >= FIRST_UNIX_MILLISECOND &&
	    number / 1000 < LAST_SECOND) {
		*out = number * MILLISECOND_NS;
		return 0;
	}
	if (quantity_parse_duration(text, &number) < 0 ||
	    (!marked && number < FIRST_UNIX_SECOND * SECOND_NS))
		return -EINVAL;
	*out = number;
	return 0;
}

static int parse_age(char *text, uint64_t now_ns, uint64_t *out)
{
	uint64_t age = 0;

	if (text_ends_with(text, " ago"))
		text[strlen(text) - strlen(" ago")] = '\0';
	const char *rest = text_after(text, "now-") ?: text_after(text, "-") ?: text;

	/* More likely a date, such as 20260131, than so many seconds. */
	if (strspn(rest, "0123456789") > LONGEST_AGE_DIGITS)
		return -EINVAL;
	if (!text_equal(text, "now") && quantity_parse_duration(rest, &age) < 0)
		return -EINVAL;
	*out = now_ns - MIN(age, now_ns);
	return 0;
}

static int parse(const char *typed, uint64_t now_ns, uint64_t after_ns, uint64_t *out)
{
	char text[LONGEST_MOMENT] = "";
	size_t length = strlen(typed = skip_spaces(typed));

	while (length && typed[length - 1] == ' ')
		length--;
	if (length >= sizeof(text))
		return -EINVAL;
	for (size_t i = 0; i < length; i++)
		text[i] = (char)tolower((unsigned char)typed[i]);
	if (parse_unix_time(text, out) == 0 || parse_calendar(text, now_ns, after_ns, out) == 0)
		return 0;
	return parse_age(text, now_ns, out);
}

int moment_parse(const char *text, uint64_t now_ns, uint64_t *out)
{
	return parse(text, now_ns, 0, out);
}

int moment_parse_range(const char *since, const char *until, uint64_t now_ns, uint64_t *since_ns,
		       uint64_t *until_ns, struct problem *problem)
{
	uint64_t start = 0, end = UINT64_MAX;
	bool has_start = since && *since, has_end = until && *until;
	const char *bad = NULL;

	if (has_start && parse(since, now_ns, 0, &start) < 0)
		bad = since;
	else if (has_end && parse(until, now_ns, start, &end) < 0)
		bad = until;
	if (bad)
		return problem_set(problem, -EINVAL, "\"%.64s\" is not a time; write one like %s",
				   bad, MOMENT_EXAMPLES);
	if (has_start && end <= start)
		return problem_set(problem, -ERANGE,
				   "the end (%.64s) is not after the start (%.64s); swap them",
				   until, since);
	if (has_start)
		*since_ns = start;
	if (has_end)
		*until_ns = MAX(end, 1);
	return 0;
}
