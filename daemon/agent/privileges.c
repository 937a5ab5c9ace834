#include "agent/privileges.h"

#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/text.h"

#define BIT(capability) (1ULL << (capability))

/* Reloads, CPUs that come online and the socket's callers all start new samplers. */
#define FOR_SAMPLERS                                                                    \
	(BIT(CAP_BPF) | BIT(CAP_PERFMON) | BIT(CAP_SYS_ADMIN) | BIT(CAP_SYS_RESOURCE) | \
	 BIT(CAP_IPC_LOCK))
/* Other users' maps, memory, map_files and files; and kallsyms. */
#define FOR_NAMES                                                                       \
	(BIT(CAP_SYS_PTRACE) | BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_CHECKPOINT_RESTORE) | \
	 BIT(CAP_SYSLOG))
/* A helper that is started again confines itself anew, and may have to be killed. */
#define FOR_HELPERS (BIT(CAP_SETUID) | BIT(CAP_SETGID) | BIT(CAP_SETPCAP) | BIT(CAP_KILL))
#define FOR_OTHERS_FILES (BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) | BIT(CAP_CHOWN))

DEFINE_CLEANUP(struct _cap_struct, cap_free)

static bool holds(cap_t capabilities, cap_value_t capability)
{
	cap_flag_value_t value = CAP_CLEAR;

	cap_get_flag(capabilities, capability, CAP_EFFECTIVE, &value);
	return value == CAP_SET;
}

bool privileges_might_suffice(void)
{
	AUTO(cap_free) cap_t now = cap_get_proc();

	return !now || holds(now, CAP_BPF) || holds(now, CAP_SYS_ADMIN);
}

static bool is_anothers(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && status.st_uid != geteuid();
}

int privileges_drop(const struct settings *settings)
{
	AUTO(cap_free) cap_t now = cap_get_proc();
	uint64_t kept = FOR_SAMPLERS | FOR_NAMES | FOR_HELPERS;

	if (!now)
		return -errno;
	if (!holds(now, CAP_DAC_READ_SEARCH) || is_anothers(settings->store.directory) ||
	    settings->symbols.debuginfod_urls.count)
		kept |= FOR_OTHERS_FILES;
	/* Connecting to a backend's Unix socket takes write permission. */
	for (size_t i = 0; i < settings->backend_count; i++)
		if (text_after(settings->backends[i].url, "unix:"))
			kept |= BIT(CAP_DAC_OVERRIDE);
	for (cap_value_t capability = 0; capability < (cap_value_t)cap_max_bits(); capability++) {
		if (kept & BIT(capability))
			continue;
		cap_drop_bound(capability); /* without CAP_SETPCAP, no_new_privs does as much */
		cap_set_flag(now, CAP_EFFECTIVE, 1, &capability, CAP_CLEAR);
		cap_set_flag(now, CAP_PERMITTED, 1, &capability, CAP_CLEAR);
		cap_set_flag(now, CAP_INHERITABLE, 1, &capability, CAP_CLEAR);
	}
	return cap_set_proc(now) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ? -errno : 0;
}
