#include "capture/sampler.h"

#include <bpf/bpf.h>
#include <stdarg.h>
#include <sys/mman.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define SMALLEST_RING (512 * 1024U)
#define RING_BYTES_PER_CPU (32 * 1024U)
/* A tenth of a second of deep managed stacks. */
#define RING_BYTES_PER_HERTZ 1536
/* Only a timer is steady. */
#define SMALLEST_BURSTY_RING (4 * SMALLEST_RING)
#define LARGEST_RING (32 * 1024 * 1024U)
#define MAX_LINKS 8
#define LARGEST_ITERATION (4 * 1024 * 1024UL)
/* However fast a sampler writes, a drain ends. */
#define MAX_RECORDS_PER_DRAIN 65536

struct sampler {
	struct sampler_options options;
	struct bpf_object *object;
	int types_fd;
	struct bpf_link *links[MAX_LINKS];
	size_t link_count;
	struct bpf_link *iterator; /* among them */
	struct ring_buffer *ring;
	size_t drained;
	const uint8_t *scratches;
	size_t scratch_size, cpus, kernel_bytes;
};

__attribute__((format(printf, 2, 0))) static int log_libbpf(enum libbpf_print_level level,
							    const char *format, va_list arguments)
{
	/* Whole and unlimited, since a verifier's log says most at its end. */
	return level == LIBBPF_WARN && log_enabled(LOG_DEBUG) ? vfprintf(stderr, format, arguments)
							      : 0;
}

/* By the CPUs that are online: a virtual machine can have a hundred times as many possible. */
static uint32_t ring_size(const struct sampler_settings *settings, size_t cpus)
{
	bool steady = settings->counting == COUNTING_TIME && settings->period;
	uint64_t per_cpu = steady ? RING_BYTES_PER_HERTZ * SECOND_NS / settings->period : 0;
	uint32_t size = steady ? SMALLEST_RING : SMALLEST_BURSTY_RING;

	while (size < cpus * MAX(per_cpu, steady ? RING_BYTES_PER_CPU : 4 * RING_BYTES_PER_CPU) &&
	       size < LARGEST_RING)
		size *= 2;
	return size;
}

static int shared_map(const struct sampler_options *options, const char *name)
{
	return text_equal(name, "selected") ? options->selection_fd
					    : kernel_tables_map(options->tables, name);
}

static int prepare_maps(struct sampler *sampler)
{
	struct sampler_settings *settings = &sampler->options.settings;
	struct bpf_map *map;
	int r = 0;

	bpf_object__for_each_map(map, sampler->object) {
		int shared = shared_map(&sampler->options, bpf_map__name(map));

		if (shared >= 0 && (r = bpf_map__reuse_fd(map, shared)) < 0)
			return r;
	}
	settings->page_shift = __builtin_ctzl(sysconf(_SC_PAGESIZE));
	/* One more than the CPUs, for the probe. */
	bpf_map__set_max_entries(sampler_map(sampler, "scratches"), sampler->cpus + 1);
	settings->ring_size = ring_size(settings, sysconf(_SC_NPROCESSORS_ONLN));
	bpf_map__set_max_entries(sampler_map(sampler, "ring"), settings->ring_size);
	return bpf_map__set_initial_value(sampler_map(sampler, ".rodata.settings"), settings,
					  sizeof(*settings));
}

int sampler_open(const struct sampler_options *options, struct sampler **out,
		 struct problem *problem)
{
	AUTO(sampler_free) struct sampler *sampler = calloc(1, sizeof(*sampler));
	/* Filled before loading. Unless given a file, libbpf 1.1 would also search modules' BTF,
	 * which takes CAP_SYS_ADMIN. */
	autoclose int types_fd = memfd_create("types", MFD_CLOEXEC);
	char types_path[32];
	LIBBPF_OPTS(bpf_object_open_opts, open_options, .object_name = "hostprof",
		    .btf_custom_path = types_path);
	int cpus = libbpf_num_possible_cpus();
	struct bpf_program *program;

	if (!sampler)
		return problem_set(problem, -ENOMEM, "%m");
	snprintf(types_path, sizeof(types_path), "/proc/self/fd/%d", types_fd);
	sampler->types_fd = TAKE_FD(types_fd);
	if (cpus < 0)
		return problem_set(problem, cpus,
				   "cannot read /sys/devices/system/cpu/possible: %m; mount /sys");
	sampler->options = *options;
	sampler->cpus = cpus;
	libbpf_set_print(log_libbpf);
	sampler->object =
		bpf_object__open_mem(options->object, options->object_size, &open_options);

	int r = sampler->object ? prepare_maps(sampler) : -errno;

	if (r < 0)
		return problem_set(problem, r, "cannot open the sampler's BPF object: %m");
	bpf_object__for_each_program(program, sampler->object)
		bpf_program__set_autoload(program, false);
	if (kernel_tables_need_probe(options->tables))
		sampler_use(sampler, "probe");
	if (options->follow_processes) {
		sampler_use(sampler, "follow_fork");
		sampler_use(sampler, "forget_process");
	}
	*out = TAKE_PTR(sampler);
	return 0;
}

struct bpf_program *sampler_use(struct sampler *sampler, const char *program)
{
	struct bpf_program *found = bpf_object__find_program_by_name(sampler->object, program);

	if (found)
		bpf_program__set_autoload(found, true); /* refused, and harmless, once loaded */
	return found;
}

struct bpf_map *sampler_map(struct sampler *sampler, const char *name)
{
	return bpf_object__find_map_by_name(sampler->object, name);
}

static int receive(void *context, void *record, size_t size)
{
	struct sampler *sampler = context;

	sampler->options.receive(sampler->options.context, record, size);
	return ++sampler->drained < MAX_RECORDS_PER_DRAIN ? 0 : -EAGAIN;
}

static int map_results(struct sampler *sampler)
{
	const struct bpf_map *scratches = sampler_map(sampler, "scratches");
	struct bpf_map *map;

	bpf_object__for_each_map(map, sampler->object)
		if (shared_map(&sampler->options, bpf_map__name(map)) < 0)
			sampler->kernel_bytes += map_memory(bpf_map__fd(map));
	sampler->scratch_size = roundup(bpf_map__value_size(scratches), 8);

	void *memory = mmap(NULL, sampler->scratch_size * sampler->cpus, PROT_READ,
			    MAP_SHARED | MAP_POPULATE, bpf_map__fd(scratches), 0);

	if (memory == MAP_FAILED)
		return -errno;
	sampler->scratches = memory;
	sampler->ring = ring_buffer__new(sampler_ring_fd(sampler), receive, sampler, NULL);
	return sampler->ring ? 0 : -errno;
}

int sampler_load(struct sampler *sampler, struct problem *problem)
{
	const struct sampler_options *options = &sampler->options;

	if (options->held_lock)
		pthread_mutex_unlock(options->held_lock);

	int selected = kernel_types_select(options->btf_path ?: KERNEL_BTF,
					   bpf_object__btf(sampler->object), sampler->types_fd);
	int r = selected ?: bpf_object__load(sampler->object);

	if (options->held_lock)
		pthread_mutex_lock(options->held_lock);
	if (selected == 0 && r < 0 && r != -ESRCH &&
	    (!options->btf_path || r == -EPERM || r == -EACCES))
		return problem_refused(problem, PROBLEM_BPF_LOAD, r,
				       "cannot load the sampler into the kernel");
	if (r < 0)
		return problem_refused(problem, PROBLEM_BTF, r, "cannot read the kernel's BTF");
	close_fd(&sampler->types_fd);
	if ((r = map_results(sampler)) < 0)
		return problem_set(problem, r, "cannot map the sampler's ring: %m");
	if (kernel_tables_need_probe(options->tables))
		r = kernel_tables_adopt_probe(options->tables,
					      bpf_program__fd(sampler_use(sampler, "probe")),
					      sampler->cpus, problem);
	if (r == 0 && options->follow_processes &&
	    (r = sampler_attach(sampler, "forget_process", problem)) == 0)
		r = sampler_attach(sampler, "follow_fork", problem);
	return r;
}

int sampler_attach_to(struct sampler *sampler, const char *program, const char *tracepoint,
		      struct problem *problem)
{
	const struct bpf_program *found = sampler_use(sampler, program);
	struct bpf_link *link = NULL;

	errno = E2BIG;
	if (sampler->link_count < MAX_LINKS)
		link = tracepoint ? bpf_program__attach_raw_tracepoint(found, tracepoint)
				  : bpf_program__attach(found);
	if (!link)
		return problem_refused(problem, PROBLEM_ATTACH, -errno,
				       "cannot attach to a kernel tracepoint");
	sampler->links[sampler->link_count++] = link;
	if (bpf_program__expected_attach_type(found) == BPF_TRACE_ITER)
		sampler->iterator = link;
	return 0;
}

int sampler_attach(struct sampler *sampler, const char *program, struct problem *problem)
{
	return sampler_attach_to(sampler, program, NULL, problem);
}

int sampler_iterate(struct sampler *sampler, struct buffer *out)
{
	autoclose int fd =
		sampler->iterator ? bpf_iter_create(bpf_link__fd(sampler->iterator)) : -EBADF;

	return fd < 0 ? fd : file_read_fd(fd, LARGEST_ITERATION, out);
}

void sampler_detach(struct sampler *sampler)
{
	sampler->iterator = NULL;
	while (sampler->link_count)
		bpf_link__destroy(sampler->links[--sampler->link_count]);
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler)
		return;
	sampler_detach(sampler);
	ring_buffer__free(sampler->ring);
	if (sampler->scratches)
		munmap((void *)sampler->scratches, sampler->scratch_size * sampler->cpus);
	bpf_object__close(sampler->object);
	close_fd(&sampler->types_fd);
	free(sampler);
}

int sampler_ring_fd(struct sampler *sampler)
{
	return bpf_map__fd(sampler_map(sampler, "ring"));
}

size_t sampler_drain(struct sampler *sampler)
{
	sampler->drained = 0;
	ring_buffer__consume(sampler->ring);
	return sampler->drained;
}

void sampler_add_counters(const struct sampler *sampler, struct sampler_counters *counters)
{
	for (size_t cpu = 0; cpu < sampler->cpus; cpu++) {
		const volatile struct sampler_counters *own =
			(const void *)(sampler->scratches + cpu * sampler->scratch_size);

		counters->taken += own->taken;
		counters->lost_ring_full += own->lost_ring_full;
		counters->lost_busy += own->lost_busy;
		counters->run_ns += own->run_ns;
		counters->calls += own->calls;
		counters->table_full += own->table_full;
	}
}

size_t sampler_memory(const struct sampler *sampler)
{
	return sampler->kernel_bytes;
}

size_t sampler_resident(const struct sampler *sampler)
{
	/* A ring is mapped twice in a row, so that a record can run past its end. */
	return sampler->scratch_size * sampler->cpus + 2 * sampler->options.settings.ring_size;
}
