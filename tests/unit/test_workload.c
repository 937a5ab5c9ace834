/* Units, containers and pods, as labels. */
#include <limits.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/text.h"
#include "scratch.h"
#include "workload/file_names.h"
#include "workload/pod_json.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"
#define UID "11111111-2222-3333-4444-555555555555"
#define U_ID "11111111_2222_3333_4444_555555555555"
#define HASH "0123456789abcdef0123456789abcdef"

static void paths_give_the_right_names_or_none(void **state)
{
	static const struct {
		const char *path, *unit, *user_unit, *container, *pod;
	} cases[] = {
		{ "/", "", "", "", "" },
		{ "/init.scope", "init.scope", "", "", "" },
		{ "/system.slice/a.service/worker.service", "a.service", "", "", "" },
		{ "/system.slice/_cpu.service", "cpu.service", "", "", "" },
		{ "/user.slice/user-1.slice/user@1.service/app.slice/b.service", "user@1.service",
		  "b.service", "", "" },
		{ "/kubepods/burstable/pod" UID "/" ID, "", "", ID, UID },
		{ "/kubepods/pod" HASH "/crio-" ID, "", "", ID, HASH },
		{ "/kubepods.slice/kubepods-pod" U_ID ".slice/cri-containerd-" ID ".scope", "", "",
		  ID, UID },
		{ "/system.slice/containerd.service/kubepods-besteffort-pod" U_ID
		  ".slice:cri-containerd:" ID,
		  "", "", ID, UID },
		{ "/docker/" ID "/init", "", "", ID, "" },
		{ "/../docker-" ID ".scope", "", "", ID, "" },
		{ "/machine.slice/libpod-" ID ".scope/container", "", "", ID, "" },
		{ "/machine.slice/libpod-" ID ".scope/system.slice/c.service", "c.service", "", ID,
		  "" },
		{ "/system.slice/web.service/libpod-payload-" ID, "web.service", "", ID, "" },
		{ "/machine.slice/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope", "", "",
		  "" },
		{ "/kubepods/pod" UID "/crio-conmon-" ID, "", "", "", UID },
		/* A node in a container, and a container in a pod's. */
		{ "/docker/" OTHER "/kubelet.slice/kubelet-kubepods-pod" U_ID
		  ".slice/cri-containerd-" ID ".scope",
		  "", "", ID, UID },
		{ "/kubepods/pod" UID "/" ID "/docker/" OTHER, "", "", ID, UID },
		{ "/docker/" OTHER "/docker/" ID, "", "", ID, "" },
		{ "/docker/" ID "0", "", "", "", "" },
		{ "/job-" ID "/podcast/" HASH, "", "", "", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct cgroup_path path;

		cgroup_path_parse(cases[i].path, &path);
		assert_string_equal(path.unit, cases[i].unit);
		assert_string_equal(path.user_unit, cases[i].user_unit);
		assert_string_equal(path.container_id, cases[i].container);
		assert_string_equal(path.pod_uid, cases[i].pod);
	}
}

static void expect(struct catalog *catalog, const char *cgroup, const char *key, const char *value)
{
	AUTO_CLEAR(labels_clear) struct labels labels = {};
	struct cgroup_path path;

	cgroup_path_parse(cgroup, &path);
	catalog_describe(catalog, &path, &labels);
	assert_string_equal(labels_get(&labels, key) ?: "", value);
}

/* With ' for ". */
static int send_event(struct catalog *catalog, const char *type, const char *metadata,
		      const char *rest)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};
	struct pod_reader reader = { catalog, (char *[]){ NULL } };

	buffer_printf(&text,
		      "{'type':'%s','object':{'metadata':{'resourceVersion':'1','uid':'" UID
		      "','creationTimestamp':'2024-01-01T00:00:03Z',%s}%s}}",
		      type, metadata, rest);
	for (char *quote = (char *)text.data; (quote = strchr(quote, '\''));)
		*quote = '"';
	return pod_json_read_event(&reader, buffer_text(&text), text.size);
}

#define OWNER(kind, name) \
	"'ownerReferences':[{'controller':true,'kind':'" kind "','name':'" name "'}]"

static void a_pod_is_named_after_its_workload(void **state)
{
	static const struct {
		const char *metadata, *service, *key, *value;
	} cases[] = {
		{ "'name':'solo','annotations':{'note':'a\\u0000b'}", "solo", LABEL_POD, "solo" },
		{ "'labels':{'pod-template-hash':'5d9c'}," OWNER("ReplicaSet", "web-5d9c"), "web",
		  "k8s.deployment.name", "web" },
		{ OWNER("ReplicaSet", "web-two"), "web-two", "k8s.deployment.name", "" },
		{ OWNER("Job", "backup-28401120"), "backup", "k8s.cronjob.name", "backup" },
		{ OWNER("Job", "backup-20240101"), "backup-20240101", "k8s.cronjob.name", "" },
		{ "'labels':{'app.kubernetes.io/name':'db'}," OWNER("StatefulSet", "pg"), "db",
		  "k8s.statefulset.name", "pg" },
		{ "'annotations':{'resource.opentelemetry.io/service.name':'logs'}," OWNER(
			  "DaemonSet", "d"),
		  "logs", "k8s.daemonset.name", "d" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(catalog_free) struct catalog *catalog = catalog_new();

		assert_int_equal(send_event(catalog, "ADDED", cases[i].metadata, ""), 0);
		expect(catalog, "/pod" UID, LABEL_SERVICE, cases[i].service);
		expect(catalog, "/pod" UID, cases[i].key, cases[i].value);
	}
}

static void a_static_pod_is_found_by_its_hash(void **state)
{
	AUTO(catalog_free) struct catalog *catalog = catalog_new();

	send_event(catalog, "ADDED",
		   "'name':'etcd-n1','annotations':{'kubernetes.io/config.mirror':'" HASH
		   "'}," OWNER("Node", "n1"),
		   "");
	expect(catalog, "/pod" HASH, LABEL_SERVICE, "etcd");
	expect(catalog, "/pod" HASH, LABEL_POD_UID, UID);
}

static void a_deleted_pod_still_names_late_samples(void **state)
{
	AUTO(catalog_free) struct catalog *catalog = catalog_new();

	send_event(catalog, "DELETED", "'name':'job'",
		   ",'spec':{'initContainers':[{'name':'c','image':'r:5000/a/b:1.2@sha256:00'}]},"
		   "'status':{'initContainerStatuses':[{'name':'c','containerID':'cri-o://" ID
		   "'}]}");
	assert_int_equal(catalog_pod_count(catalog, SOURCE_API), 0);
	expect(catalog, "/crio-" ID, LABEL_POD, "job");
	expect(catalog, "/crio-" ID, LABEL_IMAGE, "r:5000/a/b");
	expect(catalog, "/crio-" ID, LABEL_IMAGE_TAG, "1.2");
}

static void a_cut_list_is_refused(void **state)
{
	AUTO(catalog_free) struct catalog *catalog = catalog_new();
	AUTO_CLEAR(buffer_clear) struct buffer next = {};
	struct pod_reader reader = { catalog, (char *[]){ NULL } };
	const char *list = "{ \"n\": 1, \"items\": [ {\"metadata\":{\"uid\":\"a\"}} , {} ],\n"
			   "\"metadata\": {\"resourceVersion\":\"7\",\"continue\":\"more\"}}";

	for (size_t size = 0; size < strlen(list); size++)
		assert_int_equal(pod_json_read_page(&reader, list, size, &next), -EBADMSG);
	assert_int_equal(pod_json_read_page(&reader, list, strlen(list), &next), 0);
	assert_string_equal(reader.version, "7");
	assert_string_equal(buffer_text(&next), "more");
	assert_int_equal(catalog_pod_count(catalog, SOURCE_API), 1);
}

static void a_full_catalog_drops_what_has_gone_first(void **state)
{
	AUTO(catalog_free) struct catalog *catalog = catalog_new();
	char name[64];

	for (int i = 0; !catalog_dropped(catalog); i++) {
		assert_true(i < 10000);
		snprintf(name, sizeof(name), "space_pod_%d", i);
		file_names_read_pod(catalog, name);
	}
	catalog_mark(catalog, SOURCE_FILES);
	catalog_sweep(catalog, SOURCE_FILES);
	file_names_read_pod(catalog, "shop_web_" UID);
	assert_int_equal(catalog_dropped(catalog), 1);
	expect(catalog, "/pod" UID, LABEL_NAMESPACE, "shop");
}

static void a_container_that_starts_later_gets_its_name(void **state)
{
	const struct workloads_options options = { .kubernetes = KUBERNETES_OFF,
						   .podman_directory = *state };
	const struct process_facts facts = { .executable = "nginx",
					     .cgroup = "/libpod-" ID ".scope" };
	AUTO(workloads_free) struct workloads *workloads = NULL;
	AUTO_CLEAR(labels_clear) struct labels labels = {};
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/overlay-containers", (char *)*state);
	assert_int_equal(mkdir(path, 0700), 0);
	assert_int_equal(workloads_new(&options, &workloads, NULL), 0);
	snprintf(path, sizeof(path), "%s/overlay-containers/containers.json", (char *)*state);

	FILE *file = fopen(path, "we");

	fputs("[{\"id\":\"" ID "\",\"names\":[\"web\"],"
	      "\"metadata\":\"{\\\"image-name\\\":\\\"nginx:1\\\"}\"}]",
	      file);
	fclose(file);
	while (!labels_get(&labels, LABEL_CONTAINER_NAME)) {
		usleep(10000);
		labels_clear(&labels);
		assert_true(workloads_label(workloads, &facts, &labels));
	}
	assert_string_equal(labels_get(&labels, LABEL_SERVICE), "web");
	assert_string_equal(labels_get(&labels, LABEL_IMAGE), "nginx");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_give_the_right_names_or_none),
		cmocka_unit_test(a_pod_is_named_after_its_workload),
		cmocka_unit_test(a_static_pod_is_found_by_its_hash),
		cmocka_unit_test(a_deleted_pod_still_names_late_samples),
		cmocka_unit_test(a_cut_list_is_refused),
		cmocka_unit_test(a_full_catalog_drops_what_has_gone_first),
		scratch_test(a_container_that_starts_later_gets_its_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
