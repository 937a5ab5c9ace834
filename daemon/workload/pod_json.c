#include "workload/pod_json.h"

#include <ctype.h>
#include <jansson.h>
#include <strings.h>
#include <time.h>

#include "base/array.h"
#include "base/reader.h"
#include "base/text.h"
#include "workload/workloads.h"

#define MAX_NAME 256
#define MAX_CRON_DELAY_SECONDS (7 * 86400LL)

static const char *text_in(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

/* A CronJob's jobs end in the minute for which they were due, which a date in a name is not. */
static bool is_due_minute(const char *digits, const json_t *metadata)
{
	struct tm created = {};

	if (strlen(digits) != 8 || strspn(digits, "0123456789") != 8 ||
	    !strptime(text_in(metadata, "creationTimestamp"), "%Y-%m-%dT%H:%M:%S", &created))
		return false;
	return llabs(timegm(&created) - 60 * strtoll(digits, NULL, 10)) < MAX_CRON_DELAY_SECONDS;
}

/*
 * Labels the pod's controller and leaves its name in `workload`. That controller's own owner is
 * told from its name, which spares the daemon the right to read anything but pods.
 */
static void read_owner(struct identity *pod, const json_t *metadata, char workload[MAX_NAME])
{
	static const struct {
		const char *kind, *label;
	} kinds[] = {
		{ "ReplicaSet", "k8s.replicaset.name" },
		{ "DaemonSet", "k8s.daemonset.name" },
		{ "StatefulSet", "k8s.statefulset.name" },
		{ "Job", "k8s.job.name" },
	};
	const json_t *owner;
	size_t i;

	json_array_foreach(json_object_get(metadata, "ownerReferences"), i, owner) {
		const char *kind = text_in(owner, "kind"), *name = text_in(owner, "name");

		if (!json_is_true(json_object_get(owner, "controller")))
			continue;
		if (text_equal(kind, "Node")) {
			/* A static pod is named NAME-NODE. */
			if (text_ends_with(workload, name) && strlen(workload) > strlen(name) + 1)
				workload[strlen(workload) - strlen(name) - 1] = '\0';
			return;
		}
		for (size_t k = 0; k < ARRAY_SIZE(kinds); k++)
			if (text_equal(kind, kinds[k].kind))
				identity_set(pod, kinds[k].label, name);
		text_copy(workload, MAX_NAME, name);

		char *dash = strrchr(workload, '-');
		const char *hash =
			text_in(json_object_get(metadata, "labels"), "pod-template-hash");

		if (dash && text_equal(kind, "ReplicaSet") && text_equal(dash + 1, hash)) {
			*dash = '\0';
			identity_set(pod, "k8s.deployment.name", workload);
		} else if (dash && text_equal(kind, "Job") && is_due_minute(dash + 1, metadata)) {
			*dash = '\0';
			identity_set(pod, "k8s.cronjob.name", workload);
		}
		return;
	}
}

static enum pod_choice choice_of(const char *value)
{
	static const char *const words[] = { "true", "false", "yes", "no", "on", "off", "1", "0" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (!strcasecmp(value, words[i]))
			return i % 2 ? CHOICE_OUT : CHOICE_IN;
	return CHOICE_NONE;
}

/* The status may give only a digest, so the spec's spelling comes first. */
static const char *image_of(const json_t *specs, const json_t *status)
{
	const json_t *spec;
	size_t i;

	json_array_foreach(specs, i, spec)
		if (text_equal(text_in(spec, "name"), text_in(status, "name")))
			return text_in(spec, "image");
	return text_in(status, "image");
}

static void read_containers(struct pod_reader *reader, const json_t *pod, const char *uid)
{
	static const struct {
		const char *specs, *statuses;
	} lists[] = {
		{ "containers", "containerStatuses" },
		{ "initContainers", "initContainerStatuses" },
		{ "ephemeralContainers", "ephemeralContainerStatuses" },
	};

	for (size_t k = 0; k < ARRAY_SIZE(lists); k++) {
		const json_t *specs = json_object_get(json_object_get(pod, "spec"), lists[k].specs);
		const json_t *statuses =
			json_object_get(json_object_get(pod, "status"), lists[k].statuses);
		const json_t *status;
		size_t i;

		json_array_foreach(statuses, i, status) {
			const char *slash = strrchr(text_in(status, "containerID"), '/');
			struct identity container = {};

			if (!slash || !is_container_id(slash + 1))
				continue;
			text_copy(container.pod_uid, sizeof(container.pod_uid), uid);
			identity_set(&container, LABEL_POD_CONTAINER, text_in(status, "name"));
			identity_set_image(&container, image_of(specs, status));
			catalog_put(reader->catalog, SOURCE_API, slash + 1, &container);
		}
	}
}

static void read_pod(struct pod_reader *reader, const json_t *object, bool deleted)
{
	const json_t *metadata = json_object_get(object, "metadata");
	const json_t *labels = json_object_get(metadata, "labels");
	const json_t *annotations = json_object_get(metadata, "annotations");
	struct identity pod = { .choice = choice_of(text_in(annotations, ANNOTATION_PROFILE)) };
	/* A static pod's cgroups carry a hash of its file, and not its mirror's UID. */
	const char *hash = text_in(annotations, "kubernetes.io/config.mirror");
	const char *uid = hash[0] ? hash : text_in(metadata, "uid");
	char workload[MAX_NAME], key[sizeof(LABEL_POD_LABEL_PREFIX) + 2 * MAX_NAME];

	if (!uid[0] || strlen(uid) > POD_UID_LENGTH)
		return;
	text_copy(pod.pod_uid, sizeof(pod.pod_uid), uid);
	identity_set(&pod, LABEL_NAMESPACE, text_in(metadata, "namespace"));
	identity_set(&pod, LABEL_POD, text_in(metadata, "name"));
	identity_set(&pod, LABEL_POD_UID, text_in(metadata, "uid"));
	text_copy(workload, sizeof(workload), text_in(metadata, "name"));
	read_owner(&pod, metadata, workload);
	/* OpenTelemetry's order, weakest first, so that profiles and traces agree on the name. */
	identity_set(&pod, LABEL_SERVICE, workload);
	identity_set(&pod, LABEL_SERVICE, text_in(labels, "app.kubernetes.io/name"));
	identity_set(&pod, LABEL_SERVICE, text_in(labels, "app.kubernetes.io/instance"));
	identity_set(&pod, LABEL_SERVICE,
		     text_in(annotations, "resource.opentelemetry.io/service.name"));
	for (char **chosen = reader->label_keys; *chosen; chosen++) {
		snprintf(key, sizeof(key), LABEL_POD_LABEL_PREFIX "%s", *chosen);
		identity_set(&pod, key, text_in(labels, *chosen));
	}
	/* Containers that a restart has replaced are not put again. */
	catalog_retire_pod(reader->catalog, SOURCE_API, uid);
	catalog_put(reader->catalog, SOURCE_API, uid, &pod);
	read_containers(reader, object, uid);
	if (deleted)
		catalog_retire_pod(reader->catalog, SOURCE_API, uid);
}

static bool take_mark(struct reader *text, uint8_t mark)
{
	while (reader_left(text) && isspace(text->data[text->position]))
		text->position++;
	return reader_left(text) && text->data[text->position] == mark && reader_u8(text);
}

static json_t *take_value(struct reader *text)
{
	json_error_t error;
	json_t *value =
		json_loadb((const char *)text->data + text->position, reader_left(text),
			   JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &error);

	if (value)
		reader_bytes(text, error.position);
	else
		text->failed = true;
	return value;
}

/* Pod by pod: as one tree, a full node's list would take many times the memory of its text. */
static void take_items(struct pod_reader *reader, struct reader *text)
{
	if (take_mark(text, ']'))
		return;
	do {
		json_auto_t *pod = take_value(text);

		read_pod(reader, pod, false);
	} while (take_mark(text, ','));
	if (!take_mark(text, ']'))
		text->failed = true;
}

int pod_json_read_page(struct pod_reader *reader, const char *data, size_t size,
		       struct buffer *next_page)
{
	struct reader text = reader_of(data, size);
	json_auto_t *metadata = NULL;

	if (!take_mark(&text, '{'))
		return -EBADMSG;
	do {
		json_auto_t *key = take_value(&text);

		if (!json_is_string(key) || !take_mark(&text, ':'))
			return -EBADMSG;
		if (text_equal(json_string_value(key), "items") && take_mark(&text, '['))
			take_items(reader, &text);
		else if (text_equal(json_string_value(key), "metadata") && !metadata)
			metadata = take_value(&text);
		else
			json_decref(take_value(&text));
	} while (take_mark(&text, ','));
	if (!take_mark(&text, '}') || !text_in(metadata, "resourceVersion")[0])
		return -EBADMSG;
	text_copy(reader->version, sizeof(reader->version), text_in(metadata, "resourceVersion"));
	buffer_truncate(next_page, 0);
	buffer_add_text(next_page, text_in(metadata, "continue"));
	return buffer_status(next_page);
}

int pod_json_read_event(struct pod_reader *reader, const char *text, size_t size)
{
	json_auto_t *event = json_loadb(text, size, JSON_ALLOW_NUL, NULL);
	const json_t *object = json_object_get(event, "object");
	const char *type = text_in(event, "type");
	const char *version = text_in(json_object_get(object, "metadata"), "resourceVersion");

	if (text_equal(type, "ERROR")) {
		json_int_t code = json_integer_value(json_object_get(object, "code"));

		return code >= 400 && code < 600 ? (int)code : -EBADMSG;
	}
	if (!version[0])
		return -EBADMSG;
	if (!text_equal(type, "BOOKMARK"))
		read_pod(reader, object, text_equal(type, "DELETED"));
	text_copy(reader->version, sizeof(reader->version), version);
	return 0;
}
