#include "agent/status.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"

static double seconds(uint64_t ns)
{
	return (double)ns / SECOND_NS;
}

static json_t *runtimes_json(const struct profiler_stats *stats)
{
	json_t *list = json_array();

	for (size_t i = 0; i < stats->runtime_count; i++) {
		const struct runtime_status *runtime = &stats->runtimes[i];

		json_array_append_new(list, json_pack("{si so so}", "pid", runtime->pid, "runtime",
						      json_printable(runtime->runtime), "problem",
						      json_printable(runtime->problem)));
	}
	return list;
}

static json_t *kubernetes_json(struct workloads *workloads)
{
	struct workloads_status status;

	workloads_status(workloads, &status);
	return json_pack("{ss sI sI sI sI so}", "source", status.source, "pods", status.pods,
			 "lists", status.lists, "errors", status.errors, "dropped", status.dropped,
			 "last_error", json_printable(status.last_error));
}

json_t *status_new(struct engine *engine, const struct sample_stats *samples)
{
	struct profiler_stats stats = {};

	profiler_stats(engine->profiler, &stats);
	return json_pack("{ss so s{sI sI} s{sf sf} so so so s[]}", "version", HOSTPROF_VERSION,
			 "samples", sample_stats_json(samples), "memory", "resident_bytes",
			 stats.resident_bytes, "kernel_bytes", stats.kernel_bytes, "cpu",
			 "sampler_seconds", seconds(stats.sampler_cpu_ns), "user_seconds",
			 seconds(stats.user_cpu_ns), "counters",
			 named_counts_json(stats.counters, STATS_MAX_COUNTERS), "runtimes",
			 runtimes_json(&stats), "kubernetes", kubernetes_json(engine->workloads),
			 "backends");
}

static json_t *backend_json(const struct backend_status *backend)
{
	return json_pack(
		"{so ss so sI sI sI sI sI sI sI sf sf so}", "name", json_printable(backend->name),
		"type", backend->type, "url", json_printable(backend->url), "sent", backend->sent,
		"pending", backend->pending, "dropped", backend->dropped, "refused",
		backend->refused, "requests", backend->requests, "retries", backend->retries,
		"sent_bytes", backend->sent_bytes, "last_success_time",
		seconds(backend->last_success_ns), "last_error_time",
		seconds(backend->last_error_ns), "last_error", json_printable(backend->last_error));
}

void status_add_delivery(json_t *status, struct store *store, struct exporter *exporter)
{
	struct backend_status backends[EXPORT_MAX_BACKENDS];
	size_t count = exporter_status(exporter, backends);
	struct store_stats stats;

	for (size_t i = 0; i < count; i++)
		json_array_append_new(json_object_get(status, "backends"),
				      backend_json(&backends[i]));
	store_stats(store, &stats);
	json_object_set_new(status, "store",
			    json_pack("{sI sI sf sf sI sI sI sI sI}", "batches", stats.batches,
				      "bytes", stats.bytes, "oldest_time", seconds(stats.oldest_ns),
				      "newest_time", seconds(stats.newest_ns), "written",
				      stats.written, "written_bytes", stats.written_bytes, "failed",
				      stats.failed, "expired", stats.expired, "corrupt",
				      stats.corrupt));
}

static void add_counts(struct named_count *sum, const struct named_count *earlier)
{
	for (size_t from = 0; from < STATS_MAX_REASONS && earlier[from].name; from++) {
		size_t to = 0;

		while (to < STATS_MAX_REASONS - 1 && sum[to].name &&
		       !text_equal(sum[to].name, earlier[from].name))
			to++;
		sum[to].name = sum[to].name ?: earlier[from].name;
		sum[to].count += earlier[from].count;
	}
}

void sample_stats_add(struct sample_stats *sum, const struct sample_stats *earlier)
{
	sum->taken += earlier->taken;
	sum->stored += earlier->stored;
	sum->cold += earlier->cold;
	sum->frames += earlier->frames;
	sum->unnamed_frames += earlier->unnamed_frames;
	add_counts(sum->lost, earlier->lost);
	add_counts(sum->incomplete, earlier->incomplete);
}
