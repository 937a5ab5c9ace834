#include "events/counters.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "timer.skel.h"

#define HOTPLUG_CHECK_NS (2 * SECOND_NS)

#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define CACHE(cache, operation, result)                                       \
	PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache |                     \
				    PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
				    PERF_COUNT_HW_CACHE_RESULT_##result << 16

static const struct counter {
	const char *name, *alias;
	uint32_t type;
	uint64_t config;
} counters[] = {
	{ CLOCK_COUNTER, "task-clock", SOFTWARE(CPU_CLOCK) },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", "", SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", "", SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "alignment-faults", "", SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", "", SOFTWARE(EMULATION_FAULTS) },
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", "", HARDWARE(INSTRUCTIONS) },
	{ "cache-references", "", HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", "", HARDWARE(CACHE_MISSES) },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", "", HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", "", HARDWARE(BUS_CYCLES) },
	{ "ref-cycles", "", HARDWARE(REF_CPU_CYCLES) },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "L1-dcache-loads", "", CACHE(L1D, READ, ACCESS) },
	{ "L1-dcache-load-misses", "", CACHE(L1D, READ, MISS) },
	{ "L1-icache-load-misses", "", CACHE(L1I, READ, MISS) },
	{ "LLC-loads", "", CACHE(LL, READ, ACCESS) },
	{ "LLC-load-misses", "", CACHE(LL, READ, MISS) },
	{ "LLC-store-misses", "", CACHE(LL, WRITE, MISS) },
	{ "dTLB-load-misses", "", CACHE(DTLB, READ, MISS) },
	{ "iTLB-load-misses", "", CACHE(ITLB, READ, MISS) },
};

struct counter_state {
	struct perf_event_attr attributes;
	int program_fd;
	uint64_t checked_ns;
	size_t cpu_count;
	struct per_cpu {
		int fd;
		uint64_t enabled_ns;
	} cpus[];
};

static const struct counter *find_counter(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(counters) && name[0]; i++)
		if (text_equal(counters[i].name, name) || text_equal(counters[i].alias, name))
			return &counters[i];
	return NULL;
}

const char *counter_name(const char *event)
{
	const struct counter *counter = find_counter(event);

	return counter ? counter->name : NULL;
}

static int load(struct source *source, struct sampler_options *options, struct problem *problem)
{
	const struct counter *counter = find_counter(source->plan.argument);
	size_t cpus = MAX(libbpf_num_possible_cpus(), 0);
	struct counter_state *state = calloc(1, sizeof(*state) + cpus * sizeof(state->cpus[0]));

	if (!state)
		return problem_set(problem, -ENOMEM, "%m");
	source->state = state;
	for (state->cpu_count = 0; state->cpu_count < cpus; state->cpu_count++)
		state->cpus[state->cpu_count].fd = -1;

	struct perf_event_attr *attributes = &state->attributes;

	*attributes = (struct perf_event_attr){ .type = counter->type,
						.size = sizeof(*attributes),
						.config = counter->config,
						.disabled = 1,
						.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED };
	if (text_equal(counter->name, CLOCK_COUNTER)) {
		source->period = attributes->sample_period = SECOND_NS / source->frequency;
		attributes->exclude_idle = 1;
		options->settings.counting = COUNTING_TIME;
	} else if (counter->type == PERF_TYPE_SOFTWARE) {
		/* Each occurrence reaches BPF, which keeps all of few and a fair share of many. */
		source->period = attributes->sample_period = 1;
		options->settings.counting = COUNTING_EACH;
		options->settings.state = STATE_UNSAID;
	} else {
		attributes->freq = 1;
		attributes->sample_freq = source->frequency;
		options->settings.counting = COUNTING_PERIODS;
	}

	int r = source_open(source, options, timer_bpf__elf_bytes,
			    (const char *[]){ "on_overflow", NULL }, problem)
			?: sampler_load(source->sampler, problem);

	if (r == 0)
		state->program_fd = bpf_program__fd(sampler_use(source->sampler, "on_overflow"));
	return r;
}

static int open_cpu(struct counter_state *state, size_t cpu)
{
	autoclose int fd = (int)syscall(SYS_perf_event_open, &state->attributes, -1, cpu, -1,
					PERF_FLAG_FD_CLOEXEC);

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, state->program_fd) < 0 ||
	    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
		return -errno;
	state->cpus[cpu] = (struct per_cpu){ .fd = TAKE_FD(fd) };
	return 0;
}

static int start(struct source *source, struct problem *problem)
{
	struct counter_state *state = source->state;
	int error = -ENODEV;
	char what[128];

	for (size_t cpu = 0; cpu < state->cpu_count; cpu++) {
		int r = open_cpu(state, cpu);

		source->cpus += r == 0;
		/* An offline CPU gives ENODEV; one kind of core may lack another's counter. */
		if (r < 0 && r != -ENODEV)
			error = r;
	}
	state->checked_ns = monotonic_ns();
	if (source->cpus && (error == -ENODEV || error == -ENOENT))
		return 0;
	snprintf(what, sizeof(what), "perf_event_open for the event %s failed",
		 source->plan.argument);
	return problem_refused(problem, PROBLEM_PERF_OPEN, error, what);
}

/* An event whose CPU went offline stays dead when it returns, and its clock stands still. */
static bool is_alive(struct per_cpu *cpu)
{
	uint64_t count_and_time[2];

	if (cpu->fd < 0 ||
	    read(cpu->fd, count_and_time, sizeof(count_and_time)) != sizeof(count_and_time) ||
	    count_and_time[1] == cpu->enabled_ns)
		return false;
	cpu->enabled_ns = count_and_time[1];
	return true;
}

static void follow_hotplug(struct source *source)
{
	struct counter_state *state = source->state;

	if (monotonic_ns() - state->checked_ns < HOTPLUG_CHECK_NS)
		return;
	state->checked_ns = monotonic_ns();
	source->cpus = 0;
	for (size_t cpu = 0; cpu < state->cpu_count; cpu++) {
		if (!is_alive(&state->cpus[cpu])) {
			close_fd(&state->cpus[cpu].fd);
			open_cpu(state, cpu);
		}
		source->cpus += state->cpus[cpu].fd >= 0;
	}
}

static void slow_down(struct source *source, unsigned divisor)
{
	struct counter_state *state = source->state;
	__u64 *rate = &state->attributes.sample_period; /* in a union with the frequency */

	if (source->period == 1)
		return;
	*rate = state->attributes.freq ? MAX(source->frequency / divisor, 1)
				       : source->period * divisor;
	/* A running timer would take the new period, but go on reporting the old one. */
	for (size_t cpu = 0; cpu < state->cpu_count; cpu++) {
		close_fd(&state->cpus[cpu].fd);
		open_cpu(state, cpu);
	}
}

static void stop(struct source *source)
{
	struct counter_state *state = source->state;

	for (size_t cpu = 0; state && cpu < state->cpu_count; cpu++) {
		/* A child between its fork and its exec would keep a closed event running. */
		if (state->cpus[cpu].fd >= 0)
			ioctl(state->cpus[cpu].fd, PERF_EVENT_IOC_DISABLE, 0);
		close_fd(&state->cpus[cpu].fd);
	}
}

const struct source_type counter_source = { load, start, follow_hotplug, slow_down, stop };

int counters_load_probe(struct sampler_options *options)
{
	AUTO(sampler_free) struct sampler *sampler = NULL;

	options->object = timer_bpf__elf_bytes(&options->object_size);
	return sampler_open(options, &sampler, NULL) ?: sampler_load(sampler, NULL);
}
