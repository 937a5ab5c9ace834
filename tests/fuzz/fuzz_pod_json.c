/* What the Kubernetes API server answers: a page of pods, or an event. */
#include "fuzz.h"
#include "workload/pod_json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(catalog_free) struct catalog *catalog = catalog_new();
	AUTO_CLEAR(buffer_clear) struct buffer next = {};
	struct pod_reader reader = { catalog, (char *[]){ "app", NULL } };

	pod_json_read_page(&reader, (const char *)data, size, &next);
	pod_json_read_event(&reader, (const char *)data, size);
	return 0;
}
