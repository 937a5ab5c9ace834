#include "doctor/trial.h"

#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/cleanup.h"

#define EXIT_FILTERED 3

/*
 * The kernel refuses these arguments before it looks at any privilege, sysctl or security module.
 * So any other outcome comes from in front of it.
 */
static bool bpf_reaches_kernel(void)
{
	/* Before Linux 5.19, a caller without capabilities may be turned away first. */
	return syscall(SYS_bpf, -1, NULL, UINT32_MAX) < 0 && errno == E2BIG;
}

static bool perf_reaches_kernel(void)
{
	return syscall(SYS_perf_event_open, NULL, 0, -1, -1, ~0UL) < 0 && errno == EINVAL;
}

/* In a child, since systemd's filters kill by default. */
static bool is_filtered(bool (*reaches_kernel)(void))
{
	int status = 0;
	pid_t child = fork();

	if (child == 0) {
		prctl(PR_SET_DUMPABLE, 0);
		_exit(reaches_kernel() ? 0 : EXIT_FILTERED);
	}
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return false;
	return WIFSIGNALED(status) ? WTERMSIG(status) == SIGSYS
				   : WEXITSTATUS(status) == EXIT_FILTERED;
}

bool trial_bpf_is_filtered(void)
{
	return is_filtered(bpf_reaches_kernel);
}

bool trial_perf_is_filtered(void)
{
	return is_filtered(perf_reaches_kernel);
}

static int outcome(long fd)
{
	if (fd < 0)
		return -errno;
	close((int)fd);
	return 0;
}

/* Not through libbpf, which would change the locked-memory limit on its way. */
int trial_map(uint64_t bytes)
{
	union bpf_attr map;

	memset(&map, 0, sizeof(map));
	map.map_type = BPF_MAP_TYPE_ARRAY;
	map.key_size = sizeof(uint32_t);
	map.value_size = sizeof(uint64_t);
	map.max_entries = bytes / map.value_size + 1;
	return outcome(syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map)));
}

int trial_program(bool reads_kernel_memory)
{
	static const struct bpf_insn code[] = {
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_10 },
		{ BPF_ALU64 | BPF_ADD, BPF_REG_1, .imm = -8 },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_2, .imm = 8 },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_3 },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
		/* The last two alone are the empty program. */
		{ BPF_ALU64 | BPF_MOV, BPF_REG_0 },
		{ BPF_JMP | BPF_EXIT },
	};
	size_t count = reads_kernel_memory ? ARRAY_SIZE(code) : 2;
	union bpf_attr program;

	memset(&program, 0, sizeof(program));
	program.prog_type = BPF_PROG_TYPE_PERF_EVENT;
	program.insns = (uintptr_t)(code + ARRAY_SIZE(code) - count);
	program.insn_cnt = count;
	program.license = (uintptr_t) "GPL";
	return outcome(syscall(SYS_bpf, BPF_PROG_LOAD, &program, sizeof(program)));
}

static int open_event(uint32_t type, uint64_t config)
{
	struct perf_event_attr event = {
		.type = type,
		.size = sizeof(event),
		.config = config,
		.disabled = 1,
	};

	return outcome(syscall(SYS_perf_event_open, &event, -1, MAX(sched_getcpu(), 0), -1,
			       PERF_FLAG_FD_CLOEXEC));
}

int trial_timer(void)
{
	return open_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
}

int trial_hardware_counter(void)
{
	return open_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
}
