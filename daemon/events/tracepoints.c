/* Tracepoints are attached by name alone, so tracefs need not be mounted. */
#include <seccomp.h>

#include "base/text.h"
#include "events/sources.h"
#include "system_calls.skel.h"

#define MAX_PROCESSES_WITH_HEAPS 8192

static const char *mapping_program(const struct source *source)
{
	return text_equal(source->plan.argument, "mmap") ? "on_mapping" : "on_protection";
}

static int load_mapping(struct source *source, struct sampler_options *options,
			struct problem *problem)
{
	source->period = sysconf(_SC_PAGESIZE);

	int r = source_open(source, options, system_calls_bpf__elf_bytes,
			    (const char *[]){ mapping_program(source), NULL }, problem);

	if (r == 0 && text_equal(source->plan.argument, "mmap"))
		bpf_map__set_max_entries(sampler_map(source->sampler, "breaks"),
					 MAX_PROCESSES_WITH_HEAPS);
	return r ?: sampler_load(source->sampler, problem);
}

static int start_mapping(struct source *source, struct problem *problem)
{
	return sampler_attach(source->sampler, mapping_program(source), problem);
}

const struct source_type mapping_source = { load_mapping, start_mapping };

/* Each system call's tracepoints are views of two real ones. Gives the real one's name. */
static const char *real_tracepoint(const char *argument, const char **system_call)
{
	if ((*system_call = text_after(argument, "syscalls:sys_enter_")))
		return "sys_enter";
	if ((*system_call = text_after(argument, "syscalls:sys_exit_")))
		return "sys_exit";
	return strchr(argument, ':') + 1;
}

static int refuse(const struct source *source, struct problem *problem)
{
	return problem_set(problem, -ENOENT,
			   "this kernel has no tracepoint %s; `perf list tracepoint` or "
			   "/sys/kernel/tracing/available_events lists those that it has",
			   source->plan.argument);
}

static int load_tracepoint(struct source *source, struct sampler_options *options,
			   struct problem *problem)
{
	const char *system_call;

	real_tracepoint(source->plan.argument, &system_call);
	if (system_call) {
		int number = seccomp_syscall_resolve_name(system_call);

		/* The kernel calls stat(), fstat() and a few more "new". */
		if (number < 0 && text_after(system_call, "new"))
			number = seccomp_syscall_resolve_name(text_after(system_call, "new"));
		if (number < 0)
			return refuse(source, problem);
		options->settings.system_call = number + 1;
	}
	source->period = 1;
	return source_open(source, options, system_calls_bpf__elf_bytes,
			   (const char *[]){ "on_tracepoint", NULL }, problem)
		       ?: sampler_load(source->sampler, problem);
}

static int start_tracepoint(struct source *source, struct problem *problem)
{
	const char *system_call;
	int r = sampler_attach_to(source->sampler, "on_tracepoint",
				  real_tracepoint(source->plan.argument, &system_call), problem);

	return r == -ENOENT ? refuse(source, problem) : r;
}

const struct source_type tracepoint_source = { load_tracepoint, start_tracepoint };
