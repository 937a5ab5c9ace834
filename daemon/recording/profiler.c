#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "recording/internal.h"

#define DOWNLOAD_WAIT_NS (30 * SECOND_NS)
#define DOWNLOAD_POLL_MS 20
#define WANTED_DESCRIPTORS 16384

static void *drain_for_ever(void *context)
{
	struct profiler *profiler = context;
	struct pollfd watched[] = { { profiler->quit_fd, POLLIN }, { profiler->epoll_fd, POLLIN } };
	int timeout_ms = 0;

	thread_make_prompt(0);

	while (poll(watched, ARRAY_SIZE(watched), timeout_ms) < 0 || !watched[0].revents) {
		LOCK_SCOPE(&profiler->lock);

		intake_drain(profiler);
		intake_work(profiler);
		upkeep_run(profiler, false);
		timeout_ms = upkeep_timeout_ms(profiler);
	}
	return NULL;
}

/* Failures are left to show where they matter: newer kernels have no use for locked memory. */
static void raise_limits(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < WANTED_DESCRIPTORS) {
		limit.rlim_cur = MIN(limit.rlim_max, WANTED_DESCRIPTORS);
		setrlimit(RLIMIT_NOFILE, &limit);
	}
	if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_MEMLOCK, &limit);
	}
}

static int start_parts(struct profiler *profiler, const struct profiler_options *options,
		       struct problem *problem)
{
	int r = kernel_tables_new(profiler->budget.arena, &profiler->tables, problem);

	if (r < 0)
		return r;
	profiler->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	profiler->quit_fd = eventfd(0, EFD_CLOEXEC);
	if (profiler->epoll_fd < 0 || profiler->quit_fd < 0)
		return problem_set(problem, -errno, "cannot start the profiler: %m");
	if ((r = guard_new(&profiler->guard)) < 0)
		return problem_set(problem, r, "cannot start the process that opens files: %m");

	struct client_options client = {
		.limits = limits_of_inspector(profiler),
		.guard = profiler->guard,
		.debug_directories = options->debug_directories,
		.debuginfod_urls = options->debuginfod_urls,
		.debuginfod_cache = options->debuginfod_cache,
		.attention_fd = profiler->epoll_fd,
		.attend = intake_drain,
		.context = profiler,
	};

	if ((r = client_new(&client, &profiler->client, problem)) < 0)
		return r;
	r = binaries_new(profiler->tables, profiler->guard, profiler->client, &profiler->binaries)
		    ?: lexicon_new(profiler->binaries, profiler->tables, &profiler->lexicon);
	if (r < 0)
		return problem_set(problem, r, "cannot start the profiler: %m");
	profiler->processes = (struct processes){ .guard = profiler->guard,
						  .client = profiler->client,
						  .tables = profiler->tables,
						  .binaries = profiler->binaries };
	profiler->finisher.processes = &profiler->processes;
	profiler->finisher.lexicon = profiler->lexicon;
	accounting_publish(profiler, true);
	r = thread_start(&profiler->thread, "hostprof-drain", drain_for_ever, profiler);
	profiler->thread_started = r == 0;
	return r < 0 ? problem_set(problem, r, "cannot start a thread: %m") : 0;
}

int profiler_new(const struct profiler_options *options, struct profiler **out,
		 struct problem *problem)
{
	AUTO(profiler_free) struct profiler *profiler = calloc(1, sizeof(*profiler));

	if (!profiler)
		return problem_set(problem, -ENOMEM, "%m");
	pthread_mutex_init(&profiler->lock, NULL);
	pthread_mutex_init(&profiler->stats_lock, NULL);
	pthread_mutex_init(&profiler->start_lock, NULL);
	profiler->epoll_fd = profiler->quit_fd = -1;
	profiler->budget = budget_new(options->memory_limit);
	profiler->no_source_lines = options->no_source_lines;
	profiler->cpu_limit = options->cpu_limit;
	profiler->divisor = 1;
	profiler->swept_ns = profiler->governed_ns = monotonic_ns();
	if (options->btf_path && options->btf_path[0] &&
	    !(profiler->btf_path = strdup(options->btf_path)))
		return problem_set(problem, -ENOMEM, "%m");
	raise_limits();

	int r = start_parts(profiler, options, problem);

	if (r == 0)
		*out = TAKE_PTR(profiler);
	return r;
}

void profiler_free(struct profiler *profiler)
{
	if (!profiler)
		return;
	if (profiler->thread_started) {
		profiler_hurry(profiler);
		eventfd_write(profiler->quit_fd, 1);
		pthread_join(profiler->thread, NULL);
	}
	processes_clear(&profiler->processes);
	live_memory_clear(&profiler->finisher.live);
	lexicon_free(profiler->lexicon);
	binaries_free(profiler->binaries);
	client_free(profiler->client);
	guard_free(profiler->guard);
	kernel_tables_free(profiler->tables);
	close_fd(&profiler->epoll_fd);
	close_fd(&profiler->quit_fd);
	free(profiler->btf_path);
	free(profiler);
}

static bool is_downloading(struct profiler *profiler)
{
	LOCK_SCOPE(&profiler->lock);

	intake_drain(profiler);
	intake_work(profiler);
	return client_is_downloading(profiler->client);
}

void profiler_await_downloads(struct profiler *profiler)
{
	uint64_t deadline = monotonic_ns() + DOWNLOAD_WAIT_NS;

	if (is_downloading(profiler))
		log_info("waiting for debug files from debuginfod");
	while (is_downloading(profiler) && monotonic_ns() < deadline)
		poll(NULL, 0, DOWNLOAD_POLL_MS);

	LOCK_SCOPE(&profiler->lock);

	binaries_reopen_awaiting(profiler->binaries);
}

void profiler_hurry(struct profiler *profiler)
{
	guard_hurry(profiler->guard);
	client_hurry(profiler->client);
}
