#include "doctor/causes.h"

const struct cause cause_old_kernel = {
	.name = "old_kernel",
	.general = "upgrade the kernel; if its vendor has added the BPF features "
		   "of 5.10, try --allow-unsafe-kernel",
};

const struct cause cause_deadlock = {
	.name = "deadlock",
	.general = "upgrade to 6.1.36, 6.3.10, 6.4 or later; if the vendor has "
		   "added the fix, pass --allow-unsafe-kernel",
};

const struct cause cause_kernel_build = {
	.name = "kernel_build",
	.general = "boot a kernel built with CONFIG_PERF_EVENTS, "
		   "CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS",
};

const struct cause cause_user_namespace = {
	.name = "user_namespace",
	.general = "run hostprof on the host, or in a container that shares the "
		   "host's users",
	.shell = "leave the rootless container or unshare, and use sudo",
	.unit = "PrivateUsers=no, in the system's manager and not a user's",
	.docker = "--userns=host, on an engine that is not rootless",
	.pod = "hostUsers: true",
};

const struct cause cause_unprivileged = {
	.name = "unprivileged",
	.general = "use sudo, or ask the administrator to start the daemon "
		   "(systemctl enable --now hostprof); through its socket, anyone "
		   "can profile their own processes",
};

const struct cause cause_capability = {
	.name = "capability",
	.general = "grant the missing capabilities",
	.shell = "sudo hostprof ...",
	.unit = "AmbientCapabilities= and CapabilityBoundingSet= with CAP_BPF "
		"CAP_PERFMON CAP_SYS_PTRACE CAP_DAC_READ_SEARCH "
		"CAP_CHECKPOINT_RESTORE CAP_SYSLOG",
	.docker = "--cap-add BPF --cap-add PERFMON --cap-add SYS_PTRACE --cap-add"
		  " DAC_READ_SEARCH --cap-add CHECKPOINT_RESTORE --cap-add SYSLOG",
	.pod = "securityContext.capabilities.add: [BPF, PERFMON, SYS_PTRACE, "
	       "DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYSLOG], with runAsUser: "
	       "0",
};

const struct cause cause_seccomp = {
	.name = "seccomp",
	.general = "allow bpf and perf_event_open in the filter; no sysctl will "
		   "help",
	.shell = "start from a session outside the sandbox, or use sudo "
		 "systemd-run -t hostprof ...",
	.unit = "SystemCallFilter=bpf perf_event_open",
	.docker = "--security-opt seccomp=unconfined, or a profile that allows "
		  "both",
	.pod = "securityContext.seccompProfile.type: Unconfined, or a "
	       "Localhost profile that allows both",
};

const struct cause cause_security_module = {
	.name = "security_module",
	.general = "allow bpf and perf_event in its policy; the audit log shows "
		   "the denial",
	.shell = "ausearch -m AVC -ts recent, or dmesg | grep DENIED; bpftool "
		 "prog shows BPF policies",
	.unit = "SELinuxContext= or AppArmorProfile= with a policy that allows "
		"them",
	.docker = "--security-opt apparmor=unconfined --security-opt "
		  "label=disable",
	.pod = "securityContext.appArmorProfile.type: Unconfined, or "
	       "seLinuxOptions.type: spc_t",
};

const struct cause cause_paranoid = {
	.name = "paranoid",
	.general = "add CAP_SYS_ADMIN, or set the level to 2; hostprof never "
		   "changes it",
	.shell = "sudo sysctl kernel.perf_event_paranoid=2",
	.unit = "add CAP_SYS_ADMIN to AmbientCapabilities= and "
		"CapabilityBoundingSet=",
	.docker = "--cap-add SYS_ADMIN",
	.pod = "add SYS_ADMIN to securityContext.capabilities.add",
};

const struct cause cause_memlock = {
	.name = "memlock",
	.general = "lift the limit, or use Linux 5.11 or later, which does not "
		   "apply it",
	.shell = "ulimit -l unlimited",
	.unit = "LimitMEMLOCK=infinity",
	.docker = "--ulimit memlock=-1",
	.pod = "add SYS_RESOURCE to securityContext.capabilities.add",
};

const struct cause cause_memory = {
	.name = "memory",
	.general = "raise the cgroup's memory limit above hostprof's memory_limit",
	.unit = "MemoryMax=",
	.docker = "--memory",
	.pod = "resources.limits.memory",
};

const struct cause cause_open_files = {
	.name = "open_files",
	.general = "raise the limit",
	.shell = "ulimit -n 65536",
	.unit = "LimitNOFILE=65536",
	.docker = "--ulimit nofile=65536",
	.pod = "raise LimitNOFILE= in the container runtime's unit",
};

const struct cause cause_lockdown = {
	.name = "lockdown",
	.general = "boot with lockdown=integrity, under which hostprof works; no "
		   "privilege lifts lockdown",
};

const struct cause cause_verifier = {
	.name = "verifier",
	.general = "report it as a bug, with the output of HOSTPROF_LOG_LEVEL=debug hostprof "
		   "record -- true",
};

const struct cause cause_no_btf = {
	.name = "no_btf",
	.general = "pass --btf FILE with this very kernel's BTF (pahole "
		   "--btf_encode_detached FILE vmlinux), or boot a kernel built "
		   "with CONFIG_DEBUG_INFO_BTF",
};

const struct cause cause_btf_hidden = {
	.name = "btf_hidden",
	.general = "let hostprof read it, or pass --btf FILE with a copy",
	.shell = "mount -t sysfs sysfs /sys",
	.unit = "take /sys out of InaccessiblePaths= and TemporaryFileSystem=",
	.docker = "-v /sys/kernel/btf:/sys/kernel/btf:ro",
	.pod = "mount a hostPath volume of /sys/kernel/btf, read-only",
};

const struct cause cause_no_event = {
	.name = "no_event",
	.general = "use -e cpu, which works everywhere, or a software event such "
		   "as page-faults or context-switches",
};

const struct cause cause_pid_namespace = {
	.name = "pid_namespace",
	.general = "to profile the whole host, share its PID namespace",
	.shell = "run outside the container or unshare",
	.unit = "PrivatePIDs=no",
	.docker = "--pid=host",
	.pod = "hostPID: true",
};

const struct cause cause_kptr_restrict = {
	.name = "kptr_restrict",
	.general = "sysctl kernel.kptr_restrict=1 shows them to root alone; or "
		   "pass --no-kernel-stacks",
};

const struct cause cause_no_kallsyms = {
	.name = "no_kallsyms",
	.general = "take away what is mounted over /proc/kallsyms, or pass "
		   "--no-kernel-stacks",
	.unit = "ProtectKernelTunables=no and ProcSubset=all",
	.docker = "--security-opt systempaths=unconfined",
};

const struct cause cause_no_unwind_data = {
	.name = "no_unwind_data",
	.general = "build with -fasynchronous-unwind-tables or "
		   "-fno-omit-frame-pointer",
};

const struct cause cause_no_symbols = {
	.name = "no_symbols",
	.general = "install the debug symbols' package, or set "
		   "symbols.debuginfod_urls",
};

const struct cause cause_idle = {
	.name = "idle",
	.general = "use -e wall or -e off-cpu to see where it waits",
};
