/* Datadog's intake, through its agent or with a key. There is no contract: this follows ddprof. */
#include <inttypes.h>
#include <jansson.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "export/backend.h"
#include "format/compress.h"
#include "format/pprof.h"

#define PROFILE_PART "profile.pprof"
#define MAX_TAG_LENGTH 200
#define TIME_SIZE 64

static void name_type(const char *event, struct sample_type *type)
{
	static const char *const names[][3] = {
		{ EVENT_CPU, "cpu-samples", "cpu-time" },
		{ "off-cpu", "off-cpu-samples", "off-cpu-time" },
		{ "wall", "wall-samples", "wall-time" },
		{ "alloc", "alloc-samples", "alloc-space" },
		{ "heap", "inuse-objects", "inuse-space" },
	};

	sample_type_usual(event, type);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (text_equal(names[i][0], event)) {
			text_copy(type->count, sizeof(type->count), names[i][1]);
			text_copy(type->value, sizeof(type->value), names[i][2]);
			text_copy(type->period, sizeof(type->period), names[i][2]);
		}
	}
}

static void respell_label(char key[LABEL_KEY_SIZE])
{
	static const char *const names[][2] = {
		{ LABEL_SERVICE, "service" },
		{ LABEL_HOST, "host" },
		{ LABEL_PID, "process_id" },
		{ LABEL_THREAD_ID, "thread id" },
		{ "service.version", "version" },
		{ "deployment.environment", "env" },
		{ "deployment.environment.name", "env" },
		{ "k8s.namespace.name", "kube_namespace" },
		{ "k8s.pod.name", "pod_name" },
		{ "k8s.container.name", "kube_container_name" },
		{ "k8s.deployment.name", "kube_deployment" },
		{ "k8s.node.name", "kube_node" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (text_equal(names[i][0], key)) {
			text_copy(key, LABEL_KEY_SIZE, names[i][1]);
			return;
		}
	}
	make_identifier(key);
}

static void add_tags(struct buffer *tags, const struct profile *profile, struct sample_range range)
{
	size_t count;
	const struct profile_label *labels =
		profile_label_set(profile, range.count ? range.samples->process : 0, &count);

	buffer_add_text(tags, "language:native,profiler_version:" HOSTPROF_VERSION);
	if (!range.count)
		buffer_add_text(tags, ",service:hostprof");
	for (size_t i = 0; i < count; i++) {
		const char *value = profile_string(profile, labels[i].value);

		buffer_printf(tags, ",%s:", profile_string(profile, labels[i].key));

		size_t start = tags->size;

		text_add_printable(tags, value, strlen(value));
		for (size_t j = start; j < tags->size; j++)
			if (tags->data[j] == ',' || tags->data[j] == ' ')
				tags->data[j] = '_';
	}
}

static const char *spell_time(uint64_t ns, char text[TIME_SIZE])
{
	struct timespec time = timespec_of(ns);
	struct tm utc = {};

	gmtime_r(&time.tv_sec, &utc);

	size_t length = strftime(text, TIME_SIZE, "%Y-%m-%dT%H:%M:%S", &utc);

	snprintf(text + length, TIME_SIZE - length, ".%09ldZ", time.tv_nsec);
	return text;
}

/* The caller frees it. */
static char *describe(const struct profile *profile, struct sample_range range)
{
	AUTO_CLEAR(buffer_clear) struct buffer tags = {};
	char start[TIME_SIZE], end[TIME_SIZE];

	add_tags(&tags, profile, range);

	json_t *event = json_pack("{s:s, s:s, s:s, s:s, s:[s], s:s}", "version", "4", "family",
				  "native", "start", spell_time(profile->start_ns, start), "end",
				  spell_time(profile->start_ns + profile->duration_ns, end),
				  "attachments", PROFILE_PART, "tags_profiler", buffer_text(&tags));
	char *text = event && !tags.failed ? json_dumps(event, JSON_COMPACT) : NULL;

	json_decref(event);
	return text;
}

static int encode(const struct backend_settings *settings, const struct profile *profile,
		  struct sample_range range, struct request *request)
{
	const struct pprof_layout layout = { name_type, .every_event = !range.count };
	AUTO_CLEAR(buffer_clear) struct buffer plain = {};
	autofree char *event = describe(profile, range);
	struct buffer *out = &request->body;
	char boundary[32];

	if (!event || pprof_encode(profile, range, &layout, &plain) < 0)
		return -ENOMEM;
	/* The hash has a secret seed, so no workload can put the boundary in a name. */
	snprintf(boundary, sizeof(boundary), "hostprof-%016" PRIx64,
		 hash_bytes(plain.data, plain.size));
	snprintf(request->content_type, sizeof(request->content_type),
		 "multipart/form-data; boundary=%s", boundary);
	request->plain_size = plain.size;
	buffer_printf(out,
		      "--%1$s\r\n"
		      "Content-Disposition: form-data; name=\"event\"; filename=\"event.json\"\r\n"
		      "Content-Type: application/json\r\n\r\n%2$s\r\n"
		      "--%1$s\r\n"
		      "Content-Disposition: form-data; name=\"%3$s\"; filename=\"%3$s\"\r\n\r\n",
		      boundary, event, PROFILE_PART);

	int error = zstd_compress(plain.data, plain.size, out);

	buffer_printf(out, "\r\n--%s--\r\n", boundary);
	return error;
}

const struct backend_type datadog_backend = {
	.name = "datadog",
	.http_path = "/profiling/v1/input",
	.keyed_path = "/api/v2/profile",
	.api_key_header = "DD-API-KEY",
	.headers = (const char *const[]){ "DD-EVP-ORIGIN: hostprof",
					  "DD-EVP-ORIGIN-VERSION: " HOSTPROF_VERSION, NULL },
	.max_request_bytes = 3 * MIB,
	.scope = SCOPE_SERVICE,
	.max_label_value = MAX_TAG_LENGTH,
	.respell_label = respell_label,
	.encode = encode,
};
