/* pprof and folded files: whatever reads must also write, in every format, and read again. */
#include "base/text.h"
#include "format/format.h"
#include "fuzz.h"

static void write_as(const struct format *format, const struct profile *profile,
		     const struct profile *base)
{
	AUTO(profile_free) struct profile *again = NULL;
	AUTO_CLEAR(buffer_clear) struct buffer out = {};
	int error =
		format_write(format, profile, &(struct format_options){ .base = base }, &out, NULL);

	require(error == 0 || (error == -EINVAL && format->one_event));
	if (text_equal(format->name, "pprof"))
		require(format_read(out.data, out.size, NULL, &again, NULL) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(profile_free) struct profile *base = NULL;
	static const char folded[] = "p;main;work 5\n";

	if (format_read(data, size, NULL, &profile, NULL) < 0)
		return 0;
	if (size % 2)
		require(format_read(folded, strlen(folded), NULL, &base, NULL) == 0);
	for (size_t i = 0; format_at(i); i++)
		write_as(format_at(i), profile, base);
	return 0;
}
