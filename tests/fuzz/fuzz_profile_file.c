/* pprof and folded files: whatever reads must also write, in every format. */
#include "format/format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(profile_free) struct profile *profile = NULL;

	if (format_read(data, size, NULL, &profile, NULL) < 0)
		return 0;
	for (size_t i = 0; format_at(i); i++) {
		AUTO_CLEAR(buffer_clear) struct buffer out = {};
		struct format_options options = { .base = size % 2 ? profile : NULL };

		format_write(format_at(i), profile, &options, &out, NULL);
	}
	return 0;
}
