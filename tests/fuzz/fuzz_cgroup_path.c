/* Cgroup paths, and the other names that a host's files give to containers. */
#include "fuzz.h"
#include "workload/file_names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(catalog_free) struct catalog *catalog = catalog_new();
	AUTO_CLEAR(identity_clear) struct identity identity = {};
	autofree char *text = text_of(data, size);
	struct cgroup_path path;

	cgroup_path_parse(text, &path);
	require(!path.container_id[0] ||
		(is_container_id(path.container_id) && strstr(text, path.container_id)));
	require(strstr(text, path.unit));
	file_names_read_pod(catalog, text);
	file_names_read_container(catalog, text, text);
	identity_set_image(&identity, text);
	catalog_describe(catalog, &path, &identity.labels);
	return 0;
}
