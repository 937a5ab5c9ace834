#include <link.h>
#include <sys/epoll.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "capture/selection.h"
#include "profile/event.h"
#include "recording/internal.h"

#define HIGHEST_FREQUENCY 100000
/* Of events that are thinned; a CPU keeps about twice this many each second, for each hertz. */
#define SAMPLES_PER_LEVEL_AND_HERTZ 5

static void add_plan(struct recording *recording, const struct source_plan *plan, size_t event)
{
	struct fed_source *fed = recording->sources;

	while (fed < recording->sources + recording->source_count &&
	       (fed->source.plan.type != plan->type ||
		!text_equal(fed->source.plan.argument, plan->argument)))
		fed++;
	recording->source_count =
		MAX(recording->source_count, (size_t)(fed - recording->sources) + 1);
	fed->source.plan = *plan;
	fed->recording = recording;
	fed->holdings.forget = plan->type->forget_block;
	fed->holdings.context = &fed->source;
	if (event_meaning(recording->events[event]).live)
		fed->live_events |= 1U << event;
	else if (plan->type->gives_waits)
		fed->wait_events |= 1U << event;
	else
		fed->events |= 1U << event;
	fed->source.follows_releases = fed->live_events;
	recording->has_waits |= plan->type->gives_waits;
}

static int add_event(struct recording *recording, const char *name, struct problem *problem)
{
	struct source_plan plans[MAX_SOURCES_PER_EVENT];
	size_t event = recording->event_count;

	for (size_t i = 0; i < event; i++)
		if (text_equal(recording->events[i], name))
			return 0;
	if (event == RECORDING_MAX_EVENTS)
		return problem_set(problem, -EINVAL, "a recording takes at most %d events",
				   RECORDING_MAX_EVENTS);
	if (!(recording->events[event] = strdup(name)))
		return problem_set(problem, -ENOMEM, "%m");
	recording->event_count++;

	int count = event_plan(recording->events[event], plans, problem);

	for (int i = 0; i < count; i++)
		add_plan(recording, &plans[i], event);
	return MIN(count, 0);
}

static int load_source(struct recording *recording, struct fed_source *fed,
		       const struct recording_options *options, struct problem *problem)
{
	struct profiler *profiler = recording->profiler;
	struct source *source = &fed->source;
	struct sampler_options sampler = {
		.btf_path = profiler->btf_path,
		.tables = profiler->tables,
		.selection_fd = recording->selection_fd,
		.follow_processes = options->pid_count && fed == recording->sources,
		.settings = {
			.samples_per_level = options->frequency * SAMPLES_PER_LEVEL_AND_HERTZ,
			.by_process = options->pid_count > 0,
			.by_cgroup = options->cgroup_count > 0,
			.kernel_stacks = !options->no_kernel_stacks,
			.follows_releases = source->follows_releases,
			.counting = COUNTING_EACH,
			.state = recording->has_waits ? STATE_RUNNING : STATE_UNSAID,
		},
		.held_lock = &profiler->lock,
		.receive = intake_receive,
		.context = fed,
	};
	struct epoll_event wake = { .events = EPOLLIN | EPOLLET };

	source->frequency = options->frequency;
	source->has_selection = options->pid_count || options->cgroup_count;
	source->binaries = profiler->binaries;
	source->guard = profiler->guard;
	source->held_pid = options->after_exec && options->pid_count ? options->pids[0] : 0;
	source->command = options->command;
	source->probe_budget = options->probe_budget;

	int r = source->plan.type->load(source, &sampler, problem);

	if (r == 0 && epoll_ctl(profiler->epoll_fd, EPOLL_CTL_ADD, sampler_ring_fd(source->sampler),
				&wake) < 0)
		r = problem_set(problem, -errno, "cannot watch the sampler's ring: %m");
	for (size_t event = 0; event < recording->event_count; event++)
		if ((fed->events | fed->wait_events | fed->live_events) & 1U << event)
			recording->periods[event] = source->period;
	return r;
}

static int begin_profile(struct recording *recording, struct profile **ended)
{
	struct profile *fresh;

	if (profile_new(&fresh) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < recording->event_count; i++)
		profile_add_event(fresh, recording->events[i], recording->periods[i]);
	*ended = recording->profile;
	recording->profile = fresh;
	return 0;
}

static int preload_library(struct dl_phdr_info *library, size_t size, void *binaries)
{
	const char *name = basename(library->dlpi_name);

	if (text_after(name, "libc.so") || text_after(name, "ld-"))
		binaries_preload(binaries, library->dlpi_name);
	return 0;
}

/* A timer's first samples can all be finished cold; another event's may come by the thousand. */
static void warm_up(struct recording *recording, const char *command)
{
	struct binaries *binaries = recording->profiler->binaries;
	autofree char *path = command ? realpath(command, NULL) : NULL;

	binaries_expect(binaries, path ?: "");
	if (recording->event_count == 1 && text_equal(recording->events[0], EVENT_CPU))
		return;
	if (path)
		binaries_preload(binaries, path);
	dl_iterate_phdr(preload_library, binaries);
}

static int set_up(struct recording *recording, const struct recording_options *options,
		  struct problem *problem)
{
	struct profile *none;
	int r = 0;

	if (!options->frequency || options->frequency > HIGHEST_FREQUENCY)
		return problem_set(problem, -EINVAL, "the frequency must be from 1 to %d",
				   HIGHEST_FREQUENCY);
	for (size_t i = 0; i < MAX(options->event_count, 1) && r == 0; i++)
		r = add_event(recording, options->event_count ? options->events[i] : EVENT_CPU,
			      problem);
	if (r < 0 || (r = recording->selection_fd = selection_create(
			      options->pid_count, options->cgroup_count, problem)) < 0)
		return r;
	r = 0;
	recording->selection_bytes = map_memory(recording->selection_fd);
	for (size_t i = 0; i < options->cgroup_count && r == 0; i++)
		r = selection_add_cgroup(recording->selection_fd, options->cgroups[i], problem);
	for (size_t i = 0; i < recording->source_count && r == 0; i++)
		r = load_source(recording, &recording->sources[i], options, problem);
	if (r == 0 && options->pid_count)
		r = selection_add_processes(recording->selection_fd, options->pids,
					    options->pid_count, options->after_exec, problem);
	if (r == 0 && (r = begin_profile(recording, &none)) < 0)
		problem_set(problem, r, "%m");

	if (r == 0)
		warm_up(recording, options->command);
	recording->waits.counted_from_ns = monotonic_ns();
	/* Sampling is switched on last, when there is somewhere for its samples to go. */
	for (size_t i = 0; i < recording->source_count && r == 0; i++)
		r = recording->sources[i].source.plan.type->start(&recording->sources[i].source,
								  problem);
	recording->profile_start_ns = monotonic_ns();
	return r;
}

static void stop_sources(struct recording *recording)
{
	if (recording->stopped)
		return;
	recording->stopped = true;
	recording->stopped_ns = monotonic_ns();
	for (size_t i = 0; i < recording->source_count; i++) {
		struct source *source = &recording->sources[i].source;

		if (source->plan.type->stop)
			source->plan.type->stop(source);
		if (source->sampler)
			sampler_detach(source->sampler);
	}
}

static void destroy(struct recording *recording)
{
	stop_sources(recording);
	for (size_t i = 0; i < recording->source_count; i++) {
		struct source *source = &recording->sources[i].source;

		/* The probe can keep a map alive, but never a ring; closing it leaves the epoll
		 * set. */
		sampler_free(source->sampler);
		free(source->state);
		holdings_clear(&recording->sources[i].holdings);
	}
	for (size_t i = 0; i < recording->event_count; i++)
		free(recording->events[i]);
	close_fd(&recording->selection_fd);
	buffer_clear(&recording->arrived);
	buffer_clear(&recording->waiting);
	tally_clear(&recording->tally);
	open_waits_clear(&recording->waits);
	sites_clear(&recording->sites);
	profile_free(recording->profile);
	free(recording);
}

static int start_in_turn(struct profiler *profiler, const struct recording_options *options,
			 struct recording **out, struct problem *problem)
{
	LOCK_SCOPE(&profiler->lock);

	if (profiler->recording_count == MAX_RECORDINGS)
		return problem_set(problem, -EBUSY,
				   "%d recordings are running already; try again later",
				   MAX_RECORDINGS);
	if (profiler->over_limit && profiler->recording_count)
		return problem_set(problem, -EBUSY,
				   "memory_limit is reached; try again when another recording has "
				   "ended, or raise the limit");

	struct recording *recording = malloc(sizeof(*recording));

	if (!recording)
		return problem_set(problem, -ENOMEM, "%m");
	*recording = (struct recording){ .profiler = profiler,
					 .selection_fd = -1,
					 .frequency = options->frequency,
					 .divisor = 1,
					 .labeller = options->labeller,
					 .labeller_context = options->labeller_context };

	int r = set_up(recording, options, problem);

	if (r < 0) {
		destroy(recording);
		return r;
	}
	profiler->recordings[profiler->recording_count++] = recording;
	profiler->review_ns = 0;
	accounting_publish(profiler, true);
	*out = recording;
	return 0;
}

int recording_start(struct profiler *profiler, const struct recording_options *options,
		    struct recording **out, struct problem *problem)
{
	LOCK_SCOPE(&profiler->start_lock);

	return start_in_turn(profiler, options, out, problem);
}

int recording_collect(struct recording *recording, struct profile **out)
{
	struct profiler *profiler = recording->profiler;
	AUTO(profile_free) struct profile *profile = NULL;
	LOCK_SCOPE(&profiler->lock);
	uint64_t end = recording->stopped ? recording->stopped_ns : monotonic_ns();

	intake_drain(profiler);
	intake_work(profiler);
	intake_conclude(recording, end);
	if (begin_profile(recording, &profile) < 0)
		return -ENOMEM;

	uint64_t lost = accounting_lost(recording);

	/* Real time is read once, so a step of the clock moves a profile and does not stretch it.
	 */
	profile->duration_ns = end - recording->profile_start_ns;
	profile->start_ns = realtime_ns() - (monotonic_ns() - recording->profile_start_ns);
	profile->lost = lost - recording->lost_before;
	profile->taken = recording->stored - recording->stored_before + profile->lost;
	recording->profile_start_ns = end;
	recording->stored_before = recording->stored;
	recording->lost_before = lost;
	if (!recording->stopped)
		upkeep_run(profiler, true);
	accounting_publish(profiler, true);
	if (profile->failed)
		return -ENOMEM;
	*out = TAKE_PTR(profile);
	return 0;
}

void recording_stop(struct recording *recording)
{
	LOCK_SCOPE(&recording->profiler->lock);

	stop_sources(recording);
}

void recording_free(struct recording *recording)
{
	if (!recording)
		return;
	struct profiler *profiler = recording->profiler;
	LOCK_SCOPE(&profiler->lock);

	for (size_t i = 0; i < profiler->recording_count; i++)
		if (profiler->recordings[i] == recording)
			profiler->recordings[i] = profiler->recordings[--profiler->recording_count];
	profiler->over_limit = false; /* until the next review */
	profiler->ended_sampler_ns += accounting_sampler_ns(recording);
	destroy(recording);
}
