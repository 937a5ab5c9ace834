#include "doctor/host.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/text.h"

/* The inodes of the first namespaces are fixed in the kernel. */
#define INITIAL_USER_NAMESPACE 0xEFFFFFFDU
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU

/* Leaves `line` as it is when the file cannot be read. */
static void read_line(const char *path, char *line, size_t capacity)
{
	autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, line, capacity - 1);

	if (size <= 0)
		return;
	line[size] = '\0';
	line[strcspn(line, "\n")] = '\0';
}

static long read_number(const char *path)
{
	char line[32] = "";

	read_line(path, line, sizeof(line));
	return strtol(line, NULL, 10);
}

static bool has_own_namespace(const char *path, ino_t initial)
{
	struct stat status;

	return stat(path, &status) == 0 && status.st_ino != initial;
}

static uint64_t parse_version(const char *text)
{
	unsigned long parts[3] = {};

	for (size_t i = 0; i < ARRAY_SIZE(parts) && isdigit((unsigned char)*text); i++) {
		char *end;
		unsigned long part = strtoul(text, &end, 10);

		parts[i] = MIN(part, UINT16_MAX);
		if (*end != '.')
			break;
		text = end + 1;
	}
	return KERNEL_OF(parts[0], parts[1], parts[2]);
}

uint64_t host_kernel_version(const char *release, const char *version, const char *signature)
{
	const char *debian = strstr(version, "Debian "), *ubuntu = strrchr(signature, ' ');
	uint64_t named = parse_version(release);
	const char *package = debian ? debian + strlen("Debian ") : ubuntu ? ubuntu + 1 : "";
	/* A package's version may start with an epoch. */
	uint64_t built = parse_version(package[0] && package[1] == ':' ? package + 2 : package);

	return built >> 16 == named >> 16 ? MAX(built, named) : named;
}

bool host_kernel_can_deadlock(uint64_t kernel)
{
	return (kernel >= KERNEL_OF(5, 19, 0) && kernel < KERNEL_OF(6, 1, 36)) ||
	       (kernel >= KERNEL_OF(6, 2, 0) && kernel < KERNEL_OF(6, 3, 10));
}

static void read_kernel(struct host *host)
{
	struct utsname names = {};
	char signature[128] = "";

	/* A personality can make uname() lie, but not these files. */
	uname(&names);
	read_line("/proc/sys/kernel/osrelease", names.release, sizeof(names.release));
	read_line("/proc/sys/kernel/version", names.version, sizeof(names.version));
	read_line("/proc/version_signature", signature, sizeof(signature));
	text_copy(host->release, sizeof(host->release), names.release);
	host->kernel = host_kernel_version(names.release, names.version, signature);
}

static uint64_t effective_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {};

	syscall(SYS_capget, &header, data);
	return (uint64_t)data[1].effective << 32 | data[0].effective;
}

void host_read(struct host *host)
{
	struct rlimit memlock = { RLIM_INFINITY, RLIM_INFINITY };
	char modes[128] = "";

	getrlimit(RLIMIT_MEMLOCK, &memlock);
	*host = (struct host){
		.capabilities = effective_capabilities(),
		.is_root = geteuid() == 0,
		.own_user_namespace =
			has_own_namespace("/proc/self/ns/user", INITIAL_USER_NAMESPACE),
		.own_pid_namespace = has_own_namespace("/proc/self/ns/pid", INITIAL_PID_NAMESPACE),
		.filtered = prctl(PR_GET_SECCOMP) > 0,
		.paranoid = read_number("/proc/sys/kernel/perf_event_paranoid"),
		.kptr_restrict = read_number("/proc/sys/kernel/kptr_restrict"),
		.memlock = memlock.rlim_cur,
	};
	read_kernel(host);
	read_line("/sys/kernel/security/lsm", host->security_modules,
		  sizeof(host->security_modules));
	read_line("/proc/self/attr/current", host->security_label, sizeof(host->security_label));
	read_line("/sys/kernel/security/lockdown", modes, sizeof(modes));

	char *chosen = strchr(modes, '[');

	if (chosen) {
		chosen[strcspn(chosen, "]")] = '\0';
		text_copy(host->lockdown, sizeof(host->lockdown), chosen + 1);
	}
}
