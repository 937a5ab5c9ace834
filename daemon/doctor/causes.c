#include "doctor/causes.h"

const struct cause cause_old_kernel = {
	"old_kernel",
	{
		[PLACE_ANY] = "upgrade the kernel; if its vendor has added the BPF features "
			      "of 5.10, try --allow-unsafe-kernel",
	},
};

const struct cause cause_deadlock = {
	"deadlock",
	{
		[PLACE_ANY] = "upgrade to 6.1.36, 6.3.10, 6.4 or later; if the vendor has "
			      "added the fix, pass --allow-unsafe-kernel",
	},
};

const struct cause cause_kernel_build = {
	"kernel_build",
	{
		[PLACE_ANY] = "boot a kernel built with CONFIG_PERF_EVENTS, "
			      "CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS",
	},
};

const struct cause cause_user_namespace = {
	"user_namespace",
	{
		[PLACE_ANY] = "run hostprof on the host, or in a container that shares the "
			      "host's users",
		[PLACE_SHELL] = "leave the rootless container or unshare, and use sudo",
		[PLACE_UNIT] = "PrivateUsers=no, in the system's manager and not a user's",
		[PLACE_DOCKER] = "--userns=host, on an engine that is not rootless",
		[PLACE_POD] = "hostUsers: true",
	},
};

const struct cause cause_unprivileged = {
	"unprivileged",
	{
		[PLACE_ANY] = "use sudo, or ask the administrator to start the daemon "
			      "(systemctl enable --now hostprof); through its socket, anyone "
			      "can profile their own processes",
	},
};

const struct cause cause_capability = {
	"capability",
	{
		[PLACE_ANY] = "grant the missing capabilities",
		[PLACE_SHELL] = "sudo hostprof ...",
		[PLACE_UNIT] = "AmbientCapabilities= and CapabilityBoundingSet= with CAP_BPF "
			       "CAP_PERFMON CAP_SYS_PTRACE CAP_DAC_READ_SEARCH "
			       "CAP_CHECKPOINT_RESTORE CAP_SYSLOG",
		[PLACE_DOCKER] = "--cap-add BPF --cap-add PERFMON --cap-add SYS_PTRACE --cap-add"
				 " DAC_READ_SEARCH --cap-add CHECKPOINT_RESTORE --cap-add SYSLOG",
		[PLACE_POD] = "securityContext.capabilities.add: [BPF, PERFMON, SYS_PTRACE, "
			      "DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYSLOG], with runAsUser: "
			      "0",
	},
};

const struct cause cause_seccomp = {
	"seccomp",
	{
		[PLACE_ANY] = "allow bpf and perf_event_open in the filter; no sysctl will "
			      "help",
		[PLACE_SHELL] = "start from a session outside the sandbox, or use sudo "
				"systemd-run -t hostprof ...",
		[PLACE_UNIT] = "SystemCallFilter=bpf perf_event_open",
		[PLACE_DOCKER] = "--security-opt seccomp=unconfined, or a profile that allows "
				 "both",
		[PLACE_POD] = "securityContext.seccompProfile.type: Unconfined, or a "
			      "Localhost profile that allows both",
	},
};

const struct cause cause_security_module = {
	"security_module",
	{
		[PLACE_ANY] = "allow bpf and perf_event in its policy; the audit log shows "
			      "the denial",
		[PLACE_SHELL] = "ausearch -m AVC -ts recent, or dmesg | grep DENIED; bpftool "
				"prog shows BPF policies",
		[PLACE_UNIT] = "SELinuxContext= or AppArmorProfile= with a policy that allows "
			       "them",
		[PLACE_DOCKER] = "--security-opt apparmor=unconfined --security-opt "
				 "label=disable",
		[PLACE_POD] = "securityContext.appArmorProfile.type: Unconfined, or "
			      "seLinuxOptions.type: spc_t",
	},
};

const struct cause cause_paranoid = {
	"paranoid",
	{
		[PLACE_ANY] = "add CAP_SYS_ADMIN, or set the level to 2; hostprof never "
			      "changes it",
		[PLACE_SHELL] = "sudo sysctl kernel.perf_event_paranoid=2",
		[PLACE_UNIT] = "add CAP_SYS_ADMIN to AmbientCapabilities= and "
			       "CapabilityBoundingSet=",
		[PLACE_DOCKER] = "--cap-add SYS_ADMIN",
		[PLACE_POD] = "add SYS_ADMIN to securityContext.capabilities.add",
	},
};

const struct cause cause_memlock = {
	"memlock",
	{
		[PLACE_ANY] = "lift the limit, or use Linux 5.11 or later, which does not "
			      "apply it",
		[PLACE_SHELL] = "ulimit -l unlimited",
		[PLACE_UNIT] = "LimitMEMLOCK=infinity",
		[PLACE_DOCKER] = "--ulimit memlock=-1",
		[PLACE_POD] = "add SYS_RESOURCE to securityContext.capabilities.add",
	},
};

const struct cause cause_memory = {
	"memory",
	{
		[PLACE_ANY] = "raise the cgroup's memory limit above hostprof's memory_limit",
		[PLACE_UNIT] = "MemoryMax=",
		[PLACE_DOCKER] = "--memory",
		[PLACE_POD] = "resources.limits.memory",
	},
};

const struct cause cause_open_files = {
	"open_files",
	{
		[PLACE_ANY] = "raise the limit",
		[PLACE_SHELL] = "ulimit -n 65536",
		[PLACE_UNIT] = "LimitNOFILE=65536",
		[PLACE_DOCKER] = "--ulimit nofile=65536",
		[PLACE_POD] = "raise LimitNOFILE= in the container runtime's unit",
	},
};

const struct cause cause_lockdown = {
	"lockdown",
	{
		[PLACE_ANY] = "boot with lockdown=integrity, under which hostprof works; no "
			      "privilege lifts lockdown",
	},
};

const struct cause cause_no_btf = {
	"no_btf",
	{
		[PLACE_ANY] = "pass --btf FILE with this very kernel's BTF (pahole "
			      "--btf_encode_detached FILE vmlinux), or boot a kernel built "
			      "with CONFIG_DEBUG_INFO_BTF",
	},
};

const struct cause cause_btf_hidden = {
	"btf_hidden",
	{
		[PLACE_ANY] = "let hostprof read it, or pass --btf FILE with a copy",
		[PLACE_SHELL] = "mount -t sysfs sysfs /sys",
		[PLACE_UNIT] = "take /sys out of InaccessiblePaths= and TemporaryFileSystem=",
		[PLACE_DOCKER] = "-v /sys/kernel/btf:/sys/kernel/btf:ro",
		[PLACE_POD] = "mount a hostPath volume of /sys/kernel/btf, read-only",
	},
};

const struct cause cause_no_event = {
	"no_event",
	{
		[PLACE_ANY] = "use -e cpu, which works everywhere, or a software event such "
			      "as page-faults or context-switches",
	},
};

const struct cause cause_pid_namespace = {
	"pid_namespace",
	{
		[PLACE_ANY] = "to profile the whole host, share its PID namespace",
		[PLACE_SHELL] = "run outside the container or unshare",
		[PLACE_UNIT] = "PrivatePIDs=no",
		[PLACE_DOCKER] = "--pid=host",
		[PLACE_POD] = "hostPID: true",
	},
};

const struct cause cause_kptr_restrict = {
	"kptr_restrict",
	{
		[PLACE_ANY] = "sysctl kernel.kptr_restrict=1 shows them to root alone; or "
			      "pass --no-kernel-stacks",
	},
};

const struct cause cause_no_kallsyms = {
	"no_kallsyms",
	{
		[PLACE_ANY] = "take away what is mounted over /proc/kallsyms, or pass "
			      "--no-kernel-stacks",
		[PLACE_UNIT] = "ProtectKernelTunables=no and ProcSubset=all",
		[PLACE_DOCKER] = "--security-opt systempaths=unconfined",
	},
};

const struct cause cause_no_unwind_data = {
	"no_unwind_data",
	{
		[PLACE_ANY] = "build with -fasynchronous-unwind-tables or "
			      "-fno-omit-frame-pointer",
	},
};

const struct cause cause_no_symbols = {
	"no_symbols",
	{
		[PLACE_ANY] = "install the debug symbols' package, or set "
			      "symbols.debuginfod_urls",
	},
};

const struct cause cause_idle = {
	"idle",
	{
		[PLACE_ANY] = "use -e wall or -e off-cpu to see where it waits",
	},
};
