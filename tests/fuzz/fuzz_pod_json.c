/* What the Kubernetes API server answers: a page of pods, or an event; and the files in which
 * Docker and podman describe containers. */
#include "fuzz.h"
#include "workload/file_names.h"
#include "workload/pod_json.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(catalog_free) struct catalog *catalog = catalog_new();
	AUTO_CLEAR(buffer_clear) struct buffer next = {}, text = {};
	struct pod_reader reader = { catalog, (char *[]){ "app", NULL } };

	pod_json_read_page(&reader, (const char *)data, size, &next);
	pod_json_read_event(&reader, (const char *)data, size);
	buffer_add(&text, data, size);
	file_names_read_docker(catalog, ID, &text);
	file_names_read_podman(catalog, &text);
	return 0;
}
