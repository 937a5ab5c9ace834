#include "config/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/units.h"

#define MOST_DECIMALS 9
#define PERCENT_SCALE 1000000

struct unit {
	uint64_t factor;
	const char *names[6]; /* the first is the one that is printed */
};

/* Largest first, for printing. */
static const struct unit duration_units[] = {
	{ DAY_NS, { "d", "day", "days" } },
	{ HOUR_NS, { "h", "hr", "hrs", "hour", "hours" } },
	{ MINUTE_NS, { "m", "min", "mins", "minute", "minutes" } },
	{ SECOND_NS, { "s", "sec", "secs", "second", "seconds", "" } },
	{ MILLISECOND_NS, { "ms", "msec", "millisecond", "milliseconds" } },
	{ MICROSECOND_NS, { "us", "usec" } },
	{ 1, { "ns" } },
	{ 7 * DAY_NS, { "w", "week", "weeks" } },
	{},
};

static const struct unit size_units[] = {
	{ 1ULL << 40, { "TiB", "Ti", "T" } },
	{ 1ULL << 30, { "GiB", "Gi", "G" } },
	{ 1ULL << 20, { "MiB", "Mi", "M" } },
	{ 1ULL << 10, { "KiB", "Ki", "K" } },
	{ 1, { "B", "byte", "bytes", "" } },
	{ 1000ULL, { "kB" } },
	{ 1000000ULL, { "MB" } },
	{ 1000000000ULL, { "GB" } },
	{ 1000000000000ULL, { "TB" } },
	{},
};

/* digits / divisor */
struct decimal {
	uint64_t digits, divisor;
};

static const char *skip_blanks(const char *text)
{
	static const char no_break_space[] = "\xc2\xa0";

	for (;;) {
		if (isspace((unsigned char)*text))
			text++;
		else if (strncmp(text, no_break_space, 2) == 0)
			text += 2;
		else
			return text;
	}
}

static int read_decimal(const char **text, struct decimal *out)
{
	const char *at = skip_blanks(*text);
	struct decimal number = { 0, 1 };
	unsigned count = 0, decimals = 0;
	bool after_point = false;

	if (at[0] == '-' && isdigit((unsigned char)at[1]))
		return -ERANGE;
	for (at += *at == '+';; at++) {
		if (*at == '.' && !after_point) {
			after_point = true;
		} else if (isdigit((unsigned char)*at)) {
			count++;
			if (after_point && ++decimals > MOST_DECIMALS)
				continue;
			if (number.digits > (UINT64_MAX - 9) / 10)
				return -ERANGE;
			number.digits = number.digits * 10 + (*at - '0');
			number.divisor *= after_point ? 10 : 1;
		} else if (*at != '_' || !count) {
			break;
		}
	}
	if (!count)
		return -EINVAL;
	*text = skip_blanks(at);
	*out = number;
	return 0;
}

static const struct unit *read_unit(const char **text, const struct unit *units)
{
	size_t length = 0;

	while (isalpha((unsigned char)(*text)[length]) || (*text)[length] == '%')
		length++;
	for (const struct unit *unit = units; unit->factor; unit++) {
		for (size_t i = 0; i < ARRAY_SIZE(unit->names) && unit->names[i]; i++) {
			if (strlen(unit->names[i]) != length ||
			    strncasecmp(unit->names[i], *text, length) != 0)
				continue;
			*text = skip_blanks(*text + length);
			return unit;
		}
	}
	return NULL;
}

/* One number with its unit or, with `several`, the sum of as many as there are. */
static int parse_terms(const char *text, const struct unit *units, bool several, uint64_t *out)
{
	unsigned __int128 sum = 0;

	for (bool first = true; first || *text; first = false) {
		struct decimal number;
		int result = read_decimal(&text, &number);

		if (result < 0)
			return result;
		bool bare = !isalpha((unsigned char)*text);
		const struct unit *unit = read_unit(&text, units);

		/* "1h30" and "1 000" are more likely slips than sums. */
		if (!unit || (bare && (!first || *text)) || (*text && !several))
			return -EINVAL;
		sum += (unsigned __int128)number.digits * unit->factor / number.divisor;
		if (sum > INT64_MAX)
			return -ERANGE;
	}
	*out = (uint64_t)sum;
	return 0;
}

int quantity_parse_bool(const char *text, bool *out)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off",
					     "on",    "0",    "1",  "n",   "y" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strcasecmp(words[i], text) == 0) {
			*out = i % 2;
			return 0;
		}
	}
	return -EINVAL;
}

int quantity_parse_count(const char *text, const char *unit, uint64_t *out)
{
	const struct unit units[] = { { 1, { "", unit } }, {} };
	struct decimal number;
	int result = read_decimal(&text, &number);

	if (result < 0)
		return result;
	/* In much of the world, "1.000" is a thousand. */
	if (!read_unit(&text, units) || *text || number.digits % number.divisor ||
	    number.divisor == 1000)
		return -EINVAL;
	*out = number.digits / number.divisor;
	return 0;
}

int quantity_parse_percent(const char *text, double *out)
{
	static const struct unit units[] = { { PERCENT_SCALE, { "", "%" } }, {} };
	uint64_t scaled;
	int result = parse_terms(text, units, false, &scaled);

	if (result == 0)
		*out = (double)scaled / PERCENT_SCALE;
	return result;
}

int quantity_parse_duration(const char *text, uint64_t *ns)
{
	return parse_terms(text, duration_units, true, ns);
}

int quantity_parse_size(const char *text, uint64_t *bytes)
{
	return parse_terms(text, size_units, false, bytes);
}

static const char *format_exactly(uint64_t value, const struct unit *unit, char *text)
{
	while (value % unit->factor)
		unit++;
	snprintf(text, QUANTITY_TEXT_SIZE, "%" PRIu64 "%s", value / unit->factor,
		 value ? unit->names[0] : "");
	return text;
}

const char *quantity_format_duration(uint64_t ns, char text[QUANTITY_TEXT_SIZE])
{
	return format_exactly(ns, duration_units, text);
}

const char *quantity_format_size(uint64_t bytes, char text[QUANTITY_TEXT_SIZE])
{
	return format_exactly(bytes, size_units, text);
}
