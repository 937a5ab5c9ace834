/* The settings file; what is accepted must also print and apply. */
#include "config/show.h"
#include "config/yaml_file.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(settings_free) struct settings *settings = calloc(1, sizeof(*settings));
	AUTO_CLEAR(buffer_clear) struct buffer shown = {};
	AUTO_CLEAR(labels_clear) struct labels labels = {};
	struct problem problem;

	if (!settings || yaml_file_apply(settings, "fuzzed", data, size, &problem) < 0)
		return 0;
	settings_show(settings, &shown);
	rules_set_labels(&settings->labels, &labels);
	rules_apply(&settings->rules, &labels, NULL);
	return 0;
}
