#include "format/spelling.h"

#include <inttypes.h>
#include <math.h>

#include "base/array.h"
#include "base/text.h"

const char *const process_name_labels[] = { LABEL_PROCESS, LABEL_EXECUTABLE, LABEL_SERVICE, NULL };

void spell_frame(struct buffer *out, const struct profile *profile,
		 const struct profile_location *location, size_t line)
{
	const struct profile_function *function =
		profile_function(profile, location->lines[line].function);
	const char *name = function->name ? profile_string(profile, function->name) : "[unknown]";

	text_add_printable(out, name, strlen(name));
	if (location->kind == FRAME_KERNEL)
		buffer_add_text(out, KERNEL_SUFFIX);
}

const char *sample_process_name(const struct profile *profile, const struct profile_sample *sample)
{
	for (const char *const *key = process_name_labels; *key; key++) {
		const char *name = profile_sample_label(profile, sample, *key);

		if (name && *name)
			return name;
	}
	return UNKNOWN_PROCESS;
}

int64_t sample_weight(const struct profile *profile, const struct profile_sample *sample)
{
	const char *event = profile_string(profile, profile->events[sample->event].name);

	return text_equal(event, EVENT_CPU) ? sample->count : sample->value;
}

enum event_unit weight_unit(const char *event)
{
	return text_equal(event, EVENT_CPU) ? UNIT_COUNT : event_meaning(event).unit;
}

void spell_amount(struct buffer *out, int64_t amount, enum event_unit unit)
{
	static const struct {
		enum event_unit unit;
		int decimals;
		double size;
		const char *name;
	} steps[] = {
		{ UNIT_NANOSECONDS, 2, 1e9, "s" },  { UNIT_NANOSECONDS, 1, 1e6, "ms" },
		{ UNIT_NANOSECONDS, 1, 1e3, "us" }, { UNIT_NANOSECONDS, 0, 1, "ns" },
		{ UNIT_BYTES, 1, 0x1p40, "TiB" },   { UNIT_BYTES, 1, 0x1p30, "GiB" },
		{ UNIT_BYTES, 1, 0x1p20, "MiB" },   { UNIT_BYTES, 1, 0x1p10, "KiB" },
		{ UNIT_BYTES, 0, 1, "B" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		if (steps[i].unit == unit && fabs((double)amount) >= steps[i].size) {
			buffer_printf(out, "%.*f %s", steps[i].decimals,
				      (double)amount / steps[i].size, steps[i].name);
			return;
		}
	}
	buffer_printf(out, "%" PRId64, amount);
}

void classify_frame(const char *name, struct profile_location *location)
{
	const char *plus = strrchr(name, '+');
	const char *offset = plus ? text_after(plus, "+0x") : NULL;

	if (text_after(name, INCOMPLETE_PREFIX))
		location->kind = FRAME_MARK;
	location->unnamed = offset && *offset && !offset[strspn(offset, "0123456789abcdef")];
}
