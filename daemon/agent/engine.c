#include "agent/engine.h"

#include "doctor/doctor.h"

#define DEFAULT_CACHE "/var/cache/hostprof"

static const char *join(const struct text_list *list, const char *separator, struct buffer *out)
{
	for (size_t i = 0; i < list->count; i++)
		buffer_printf(out, "%s%s", i ? separator : "", list->items[i]);
	return buffer_text(out);
}

static int start_profiler(struct engine *engine, const struct settings *settings,
			  struct problem *problem)
{
	AUTO_CLEAR(buffer_clear) struct buffer directories = {};
	AUTO_CLEAR(buffer_clear) struct buffer urls = {};
	const char *cache = getenv("CACHE_DIRECTORY") ?: DEFAULT_CACHE;
	const struct profiler_options options = {
		.btf_path = settings->btf,
		.debug_directories = join(&settings->symbols.debug_directories, ":", &directories),
		.debuginfod_urls = join(&settings->symbols.debuginfod_urls, " ", &urls),
		.debuginfod_cache = settings->symbols.debuginfod_cache ?: cache,
		.memory_limit = settings->memory_limit,
		.cpu_limit = settings->cpu_limit,
		.no_source_lines = !settings->symbols.source_lines,
	};
	int result = profiler_new(&options, &engine->profiler, problem);

	if (result < 0)
		doctor_explain(problem);
	return result;
}

static int start_workloads(struct engine *engine, const struct settings *settings,
			   struct problem *problem)
{
	const struct workloads_options options = {
		.kubernetes = (enum kubernetes_mode)settings->kubernetes.mode,
		.node_name = settings->kubernetes.node_name,
		.api_url = settings->kubernetes.api_url,
		.service_account_directory = settings->kubernetes.service_account_directory,
		.log_directory = settings->kubernetes.log_directory,
		.docker_directory = settings->docker_directory,
		.pod_labels = text_list_items(&settings->kubernetes.pod_labels),
		.pod_label_count = settings->kubernetes.pod_labels.count,
		.opt_in = settings->kubernetes.opt_in,
		.skip_unknown = settings->kubernetes.skip_unknown,
	};
	int result = workloads_new(&options, &engine->workloads, problem);

	if (result < 0)
		doctor_explain(problem);
	return result;
}

bool engine_samples_whole_host(const struct settings *settings)
{
	return !settings->pids.count && !settings->cgroups.count && !settings->operands.count;
}

int engine_start(struct engine *engine, const struct settings *settings, struct problem *problem)
{
	int result = doctor_preflight(settings->allow_unsafe_kernel,
				      engine_samples_whole_host(settings), problem);

	pthread_mutex_init(&engine->lock, NULL);
	engine->labelling = settings;
	result = result ?: start_profiler(engine, settings, problem);
	return result ?: start_workloads(engine, settings, problem);
}

void engine_stop(struct engine *engine)
{
	if (engine->profiler)
		profiler_free(TAKE_PTR(engine->profiler));
	if (engine->workloads)
		workloads_free(TAKE_PTR(engine->workloads));
}

void engine_set_labelling(struct engine *engine, const struct settings *settings)
{
	pthread_mutex_lock(&engine->lock);
	engine->labelling = settings;
	pthread_mutex_unlock(&engine->lock);
}

bool engine_relabel(struct engine *engine, struct labels *labels)
{
	pthread_mutex_lock(&engine->lock);
	rules_set_labels(&engine->labelling->labels, labels);

	bool profiled = rules_apply(&engine->labelling->rules, labels, NULL);

	pthread_mutex_unlock(&engine->lock);
	return profiled;
}
