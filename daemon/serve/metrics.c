#include "serve/metrics.h"

#include "base/array.h"
#include "base/text.h"

struct metric {
	const char *name;          /* a counter if it ends in _total, else a gauge */
	const char *section, *key; /* in the status; the section may be NULL */
	const char *label;         /* for the keys of an object, or the names in a list */
	const char *help;
};

/* clang-format off */
static const struct metric metrics[] = {
	{ "ready", NULL, "ready", NULL, "1 while sampling works." },
	{ "start_time_seconds", NULL, "start_time", NULL, "When the daemon started." },
	{ "samples_taken_total", "samples", "taken", NULL, "Samples taken." },
	{ "samples_stored_total", "samples", "stored", NULL, "Samples that reached a batch." },
	{ "samples_cold_total", "samples", "cold", NULL, "Samples finished in user space." },
	{ "samples_lost_total", "samples", "lost", "reason", "Samples lost." },
	{ "samples_incomplete_total", "samples", "incomplete", "reason", "Stacks cut short." },
	{ "frames_total", "samples", "frames", NULL, "Frames seen." },
	{ "frames_unnamed_total", "samples", "unnamed_frames", NULL, "Frames with no name." },
	{ "sampling_cpus", "samples", "cpus", NULL, "CPUs on which the timer runs." },
	{ "sampling_frequency_hertz", "samples", "frequency", NULL, "The rate in force." },
	{ "memory_resident_bytes", "memory", "resident_bytes", NULL, "Of the daemon and its helpers." },
	{ "memory_kernel_bytes", "memory", "kernel_bytes", NULL, "Of BPF maps." },
	{ "cpu_sampler_seconds_total", "cpu", "sampler_seconds", NULL, "Spent in BPF programs." },
	{ "cpu_user_seconds_total", "cpu", "user_seconds", NULL, "Spent by the daemon and its helpers." },
	{ "internal", NULL, "counters", "name", "Caches, evictions and the inspector." },
	{ "store_batches", "store", "batches", NULL, "Batches in the store." },
	{ "store_bytes", "store", "bytes", NULL, "Their size." },
	{ "store_newest_timestamp_seconds", "store", "newest_time", NULL, "The last batch's end." },
	{ "store_written_batches_total", "store", "written", NULL, "Batches written." },
	{ "store_written_bytes_total", "store", "written_bytes", NULL, "Their size." },
	{ "store_failed_batches_total", "store", "failed", NULL, "Batches that could not be written." },
	{ "store_expired_batches_total", "store", "expired", NULL, "Batches dropped for size or age." },
	{ "store_corrupt_batches_total", "store", "corrupt", NULL, "Batches set aside as corrupt." },
	{ "backend_sent_batches_total", "backends", "sent", "backend", "Batches delivered." },
	{ "backend_pending_batches", "backends", "pending", "backend", "Batches that wait." },
	{ "backend_dropped_batches_total", "backends", "dropped", "backend", "Batches given up." },
	{ "backend_refused_batches_total", "backends", "refused", "backend", "Batches refused." },
	{ "backend_requests_total", "backends", "requests", "backend", "Requests made." },
	{ "backend_retries_total", "backends", "retries", "backend", "Requests made again." },
	{ "backend_sent_bytes_total", "backends", "sent_bytes", "backend", "Bytes delivered." },
	{ "backend_last_success_timestamp_seconds", "backends", "last_success_time", "backend",
	  "The last delivery, or 0." },
	{ "kubernetes_pods", "kubernetes", "pods", NULL, "Pods known." },
	{ "kubernetes_errors_total", "kubernetes", "errors", NULL, "Failed requests to the API." },
	{ "reloads_total", "reloads", "applied", NULL, "Reloads that took effect." },
	{ "reloads_failed_total", "reloads", "failed", NULL, "Reloads that kept the old settings." },
	{ "http_requests_total", "http", "requests", NULL, "Requests, on TCP and the socket." },
	{ "http_refused_requests_total", "http", "refused", NULL, "Requests answered with an error." },
	{ "http_dropped_connections_total", "http", "dropped_connections", NULL,
	  "Connections closed for being too slow or too many." },
	{ "http_recordings", "http", "recordings", NULL, "Recordings in progress on the socket." },
};
/* clang-format on */

static void add_line(const struct metric *metric, const char *label_value, const json_t *value,
		     struct buffer *out)
{
	buffer_printf(out, "hostprof_%s", metric->name);
	if (label_value) {
		buffer_printf(out, "{%s=\"", metric->label);
		for (const char *letter = label_value; *letter; letter++)
			buffer_printf(out, *letter == '"' || *letter == '\\' ? "\\%c" : "%c",
				      *letter);
		buffer_add_text(out, "\"}");
	}
	buffer_printf(out, " %.15g\n", json_is_true(value) ? 1 : json_number_value(value));
}

static void add_metric(const struct metric *metric, json_t *status, struct buffer *out)
{
	json_t *section = metric->section ? json_object_get(status, metric->section) : status;
	json_t *value = json_object_get(section, metric->key), *item;
	const char *name;
	size_t i;

	buffer_printf(out, "# HELP hostprof_%s %s\n# TYPE hostprof_%s %s\n", metric->name,
		      metric->help, metric->name,
		      text_ends_with(metric->name, "_total") ? "counter" : "gauge");
	if (value && !metric->label)
		add_line(metric, NULL, value, out);
	json_object_foreach(value, name, item)
		add_line(metric, name, item, out);
	json_array_foreach(section, i, item)
		add_line(metric, json_string_value(json_object_get(item, "name")),
			 json_object_get(item, metric->key), out);
}

void metrics_write(json_t *status, struct buffer *out)
{
	buffer_add_text(out, "# HELP hostprof_build_info The version, as a label.\n"
			     "# TYPE hostprof_build_info gauge\n"
			     "hostprof_build_info{version=\"" HOSTPROF_VERSION "\"} 1\n");
	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++)
		add_metric(&metrics[i], status, out);
}
