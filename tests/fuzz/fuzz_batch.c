/* A batch, with its header or without, and from there to each backend's requests. */
#include "base/array.h"
#include "export/plan.h"
#include "format/batch.h"
#include "fuzz.h"
#include "store/batch_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static char *const types[] = { "otlp", "pyroscope", "parca", "datadog" };
	AUTO_CLEAR(buffer_clear) struct buffer content = {};
	struct batch_info info;

	if (batch_file_unpack(data, size, &info, &content) == 0) {
		data = content.data;
		size = content.size;
	}
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct backend_settings settings = { .type = types[i], .url = "http://backend" };
		AUTO(profile_free) struct profile *profile = NULL;
		AUTO_CLEAR(plan_clear) struct plan plan = {};

		if (batch_decode(data, size, &profile) < 0)
			break;
		require(plan_make(&plan, &settings, profile, 0, KIB) == 0);
	}
	return 0;
}
