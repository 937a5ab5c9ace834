/*
 * The least that any BPF profiler costs: a program that does nothing, attached until a signal.
 *   empty_probe timer HZ CGROUP   to a timer on each CPU
 *   empty_probe malloc PID        to that process's malloc, which is in the same libc as ours
 */
#define _GNU_SOURCE
#include <bpf/bpf.h>
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int load(enum bpf_prog_type type)
{
	static const struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV }, { BPF_JMP | BPF_EXIT } };
	int program = bpf_prog_load(type, "empty", "GPL", code, 2, NULL);

	if (program < 0)
		err(1, "load");
	return program;
}

static void attach(int program, struct perf_event_attr *event, int target, int cpu, long flags)
{
	event->size = sizeof(*event);

	int fd = (int)syscall(SYS_perf_event_open, event, target, cpu, -1, flags);

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, program))
		err(1, "attach");
}

int main(int argc, char **argv)
{
	struct perf_event_attr event = { .type = PERF_TYPE_SOFTWARE };

	if (argc == 4 && !strcmp(argv[1], "timer")) {
		int program = load(BPF_PROG_TYPE_PERF_EVENT), cgroup = open(argv[3], O_RDONLY);

		event.config = PERF_COUNT_SW_CPU_CLOCK;
		event.sample_period = 1000000000 / strtol(argv[2], NULL, 10);
		for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
			attach(program, &event, cgroup, cpu, PERF_FLAG_PID_CGROUP);
	} else if (argc == 3) {
		FILE *type = fopen("/sys/bus/event_source/devices/uprobe/type", "r");
		char *function = dlsym(RTLD_DEFAULT, "malloc");
		Dl_info libc;

		if (!type || fscanf(type, "%u", &event.type) != 1 || !dladdr(function, &libc))
			errx(1, "this kernel has no uprobes");
		event.uprobe_path = (uintptr_t)libc.dli_fname;
		event.probe_offset = function - (char *)libc.dli_fbase;
		attach(load(BPF_PROG_TYPE_KPROBE), &event, (int)strtol(argv[2], NULL, 10), -1, 0);
	} else {
		return 2;
	}
	puts("ready");
	fflush(stdout);
	return pause();
}
