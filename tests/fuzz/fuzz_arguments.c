/* The short texts that come from callers and from batches: times, amounts, addresses, owners. */
#include "base/clock.h"
#include "base/text.h"
#include "config/address.h"
#include "config/moment.h"
#include "config/quantity.h"
#include "serve/ownership.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autofree char *text = strndup(size ? (const char *)data : "", size);
	const struct caller caller = { .known = true, .depth = 1, .namespace = 2 };
	char printed[QUANTITY_TEXT_SIZE];
	struct sockaddr_storage address;
	uint64_t value, again;

	if (!text)
		return 0;
	if (quantity_parse_duration(text, &value) == 0 &&
	    (quantity_parse_duration(quantity_format_duration(value, printed), &again) < 0 ||
	     again != value))
		abort();
	quantity_parse_size(text, &value);
	quantity_parse_count(text, "Hz", &value);
	moment_parse_range(text, strchrnul(text, '|') + !!strchr(text, '|'), 1769814000 * SECOND_NS,
			   &value, &again, NULL);
	address_parse(text, &address, NULL);
	ownership_pid(&caller, "0", text);
	return 0;
}
