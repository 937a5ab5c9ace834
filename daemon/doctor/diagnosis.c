#include "doctor/diagnosis.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "capture/sampler.h"
#include "doctor/causes.h"
#include "doctor/trial.h"
#include "symbols/kallsyms.h"

#define OLDEST_KERNEL KERNEL_OF(5, 10, 0)
#define FIRST_KERNEL_WITHOUT_MEMLOCK KERNEL_OF(5, 11, 0)
#define FIRST_STRICT_PARANOIA 3 /* Debian's and Ubuntu's own levels */
#define LARGEST_TRIAL_MAP (64ULL << 20)

struct need {
	int capability;
	const char *name;
	bool admin_will_do;
};

/* Adds the names of those that are missing. */
static bool lacks(const struct host *host, const struct need *needs, size_t count,
		  struct buffer *names)
{
	for (size_t i = 0; i < count; i++)
		if (!host_has(host, needs[i].capability) &&
		    !(needs[i].admin_will_do && host_has(host, CAP_SYS_ADMIN)))
			buffer_printf(names, "%s%s", names->size ? " and " : "", needs[i].name);
	return names->size;
}

static bool is_denial(int error)
{
	return error == -EPERM || error == -EACCES;
}

bool diagnose_kernel(const struct host *host, struct finding *finding)
{
	if (host->kernel < OLDEST_KERNEL)
		return finding_set(finding, VERDICT_FAILED, &cause_old_kernel,
				   "Linux %s is older than 5.10, the oldest that hostprof supports",
				   host->release);
	if (host_kernel_can_deadlock(host->kernel))
		return finding_set(
			finding, VERDICT_FAILED, &cause_deadlock,
			"Linux %s (upstream %u.%u.%u) can deadlock the whole host when a "
			"sampler reads a process's memory",
			host->release, (uint16_t)(host->kernel >> 32),
			(uint16_t)(host->kernel >> 16), (uint16_t)host->kernel);
	return false;
}

bool diagnose_privileges(const struct host *host, struct finding *finding)
{
	static const struct need needs[] = {
		{ CAP_BPF, "CAP_BPF", true },
		{ CAP_PERFMON, "CAP_PERFMON", true },
	};
	AUTO_CLEAR(buffer_clear) struct buffer missing = {};

	if (host->own_user_namespace)
		return finding_set(
			finding, VERDICT_FAILED, &cause_user_namespace,
			"this process is in a user namespace, where even root has no right "
			"to profile");
	if (lacks(host, needs, ARRAY_SIZE(needs), &missing)) {
		bool ordinary = !host->is_root && !host->capabilities;

		return finding_set(finding, VERDICT_FAILED,
				   ordinary ? &cause_unprivileged : &cause_capability,
				   "%s lacks %s",
				   ordinary ? "profiling takes root's privileges, and this user"
					    : "this process",
				   buffer_text(&missing));
	}
	if (!host->filtered)
		return false;

	bool bpf = trial_bpf_is_filtered(), perf = trial_perf_is_filtered();

	return (bpf || perf) &&
	       finding_set(finding, VERDICT_FAILED, &cause_seccomp,
			   "a seccomp filter is active, and denies the system call%s",
			   bpf && perf ? "s bpf and perf_event_open"
			   : bpf       ? " bpf"
				       : " perf_event_open");
}

static bool blame_security_module(const struct host *host, const char *call,
				  struct finding *finding)
{
	return finding_set(
		finding, VERDICT_FAILED, &cause_security_module,
		"a Linux security module denies %s (modules: %s; this process's label: %s)", call,
		host->security_modules[0] ? host->security_modules : "not shown",
		host->security_label[0] ? host->security_label : "none");
}

static bool diagnose_btf(struct finding *finding)
{
	if (access(KERNEL_BTF, R_OK) == 0)
		return false;
	if (access("/sys/kernel/btf", F_OK) == 0 || access("/sys/kernel/mm", F_OK) < 0)
		return finding_set(finding, VERDICT_FAILED, &cause_btf_hidden,
				   KERNEL_BTF
				   ", the kernel's type information (BTF), is hidden from "
				   "this process");
	return finding_set(finding, VERDICT_FAILED, &cause_no_btf,
			   "this kernel has no type information (BTF) at " KERNEL_BTF);
}

static bool diagnose_bpf(const struct host *host, int error, struct finding *finding)
{
	bool counts_locked_memory =
		host->kernel < FIRST_KERNEL_WITHOUT_MEMLOCK && host->memlock != UINT64_MAX;

	if (error == -EPERM && counts_locked_memory &&
	    trial_map(MIN(host->memlock, LARGEST_TRIAL_MAP)) == -EPERM)
		return finding_set(finding, VERDICT_FAILED, &cause_memlock,
				   "this kernel counts BPF maps as locked memory, and the limit is "
				   "%" PRIu64 " KiB",
				   host->memlock / 1024);

	int basic = trial_map(0) ?: trial_program(false);

	if (is_denial(basic))
		return blame_security_module(host, "bpf", finding);
	if (basic == -ENOSYS || basic == -EINVAL)
		return finding_set(finding, VERDICT_FAILED, &cause_kernel_build,
				   "this kernel cannot run BPF programs on perf events");
	/* Under lockdown the verifier only says that the function is unknown. */
	if (!basic && trial_program(true) == -EINVAL &&
	    (!host->lockdown[0] || text_equal(host->lockdown, "confidentiality")))
		return finding_set(
			finding, VERDICT_FAILED, &cause_lockdown,
			"kernel lockdown is in confidentiality mode, in which BPF may not "
			"read kernel memory");
	return !basic && (error == -EACCES || error == -EINVAL || error == -E2BIG) &&
	       finding_set(finding, VERDICT_FAILED, &cause_verifier,
			   "the host allows BPF, but the verifier of Linux %s rejects hostprof's "
			   "program",
			   host->release);
}

static bool diagnose_perf(const struct host *host, int error, struct finding *finding)
{
	int basic = trial_timer();

	if (is_denial(basic) && host->paranoid >= FIRST_STRICT_PARANOIA &&
	    !host_has(host, CAP_SYS_ADMIN))
		return finding_set(
			finding, VERDICT_FAILED, &cause_paranoid,
			"kernel.perf_event_paranoid is %ld, at which this kernel lets only "
			"CAP_SYS_ADMIN call perf_event_open",
			host->paranoid);
	if (is_denial(basic))
		return blame_security_module(host, "perf_event_open", finding);
	if (basic == -ENOSYS)
		return finding_set(finding, VERDICT_FAILED, &cause_kernel_build,
				   "this kernel has no perf events");
	if (basic || (error != -ENOENT && error != -EOPNOTSUPP && error != -ENODEV))
		return false;
	return finding_set(finding, VERDICT_FAILED, &cause_no_event, "%s",
			   trial_hardware_counter()
				   ? "this machine does not have that event: like most virtual "
				     "machines, it shows no hardware counters"
				   : "this processor or kernel cannot sample that event");
}

bool diagnose_refusal(const struct host *host, const struct problem *problem,
		      struct finding *finding)
{
	if (problem->error == -EMFILE)
		return finding_set(finding, VERDICT_FAILED, &cause_open_files,
				   "the limit on open files is too low for each event on each CPU");
	if (problem->operation == PROBLEM_OTHER || problem->operation == PROBLEM_SANDBOX)
		return false;
	if (problem->operation == PROBLEM_BTF)
		return diagnose_btf(finding);
	if (diagnose_privileges(host, finding))
		return true;
	if (problem->error == -ENOMEM)
		return finding_set(
			finding, VERDICT_FAILED, &cause_memory,
			"the kernel has no memory for BPF maps, which count against this "
			"process's cgroup");
	if (problem->operation == PROBLEM_BPF_LOAD)
		return diagnose_bpf(host, problem->error, finding);
	return diagnose_perf(host, problem->operation == PROBLEM_PERF_OPEN ? problem->error : 0,
			     finding);
}

bool diagnose_pid_namespace(const struct host *host, struct finding *finding)
{
	return host->own_pid_namespace &&
	       finding_set(
		       finding, VERDICT_WARNING, &cause_pid_namespace,
		       "this process has a PID namespace of its own, so only the processes in it "
		       "are profiled");
}

bool diagnose_file_access(const struct host *host, struct finding *finding)
{
	const struct need needs[] = {
		{ CAP_SYS_PTRACE, "CAP_SYS_PTRACE" },
		{ host_has(host, CAP_DAC_OVERRIDE) ? CAP_DAC_OVERRIDE : CAP_DAC_READ_SEARCH,
		  "CAP_DAC_READ_SEARCH" },
		{ CAP_CHECKPOINT_RESTORE, "CAP_CHECKPOINT_RESTORE", true },
	};
	AUTO_CLEAR(buffer_clear) struct buffer missing = {};

	return lacks(host, needs, ARRAY_SIZE(needs), &missing) &&
	       finding_set(
		       finding, VERDICT_WARNING, &cause_capability,
		       "without %s, some programs' files cannot be opened: their stacks are cut "
		       "short and have no names",
		       buffer_text(&missing));
}

bool diagnose_kernel_names(const struct host *host, struct finding *finding)
{
	AUTO(kallsyms_free) struct kallsyms *symbols = NULL;
	autoclose int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	int error = fd < 0 ? -errno : kallsyms_read(fd, &symbols);

	if (!error)
		return false;
	if (error == -EPERM && host->kptr_restrict >= 2)
		return finding_set(
			finding, VERDICT_WARNING, &cause_kptr_restrict,
			"kernel frames have no names: kernel.kptr_restrict is %ld, which "
			"hides addresses even from root",
			host->kptr_restrict);
	if (error == -EPERM && !host_has(host, CAP_SYSLOG))
		return finding_set(finding, VERDICT_WARNING, &cause_capability,
				   "kernel frames have no names: this process lacks CAP_SYSLOG");
	return finding_set(finding, VERDICT_WARNING, &cause_no_kallsyms,
			   "kernel frames have no names: /proc/kallsyms shows no addresses");
}
