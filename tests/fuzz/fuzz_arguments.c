/* The short texts that come from callers and from batches: times, amounts, addresses, owners. */
#include "base/clock.h"
#include "base/text.h"
#include "config/address.h"
#include "config/moment.h"
#include "config/quantity.h"
#include "fuzz.h"
#include "serve/ownership.h"

#define SOME_TIME_NS (1769814000 * SECOND_NS)

static void check_round_trip(const char *text, int (*parse)(const char *, uint64_t *),
			     const char *(*format)(uint64_t, char[QUANTITY_TEXT_SIZE]))
{
	char printed[QUANTITY_TEXT_SIZE];
	uint64_t value, again;

	if (parse(text, &value) == 0)
		require(parse(format(value, printed), &again) == 0 && again == value);
}

/* "SINCE|UNTIL" */
static void read_range(char *text)
{
	const char *since = strsep(&text, "|");
	uint64_t since_ns = 0, until_ns = 0;

	moment_parse_range(since, text, SOME_TIME_NS, &since_ns, &until_ns, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autofree char *text = text_of(data, size);
	const struct caller caller = { .known = true, .depth = 1, .namespace = 2 };
	struct sockaddr_storage address;
	uint64_t count;
	double percent;
	bool truth;

	check_round_trip(text, quantity_parse_duration, quantity_format_duration);
	check_round_trip(text, quantity_parse_size, quantity_format_size);
	quantity_parse_count(text, "Hz", &count);
	quantity_parse_percent(text, &percent);
	quantity_parse_bool(text, &truth);
	address_parse(text, &address, NULL);
	ownership_pid(&caller, "0", text);
	read_range(text);
	return 0;
}
