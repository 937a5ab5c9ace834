/* The settings and privileges that decide whether this process may profile. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define KERNEL_OF(major, minor, patch) ((uint64_t)(major) << 32 | (uint64_t)(minor) << 16 | (patch))

struct host {
	char release[128];
	uint64_t kernel;       /* KERNEL_OF() the upstream version that it was built from */
	uint64_t capabilities; /* effective, a bit each */
	bool is_root;
	bool own_user_namespace, own_pid_namespace;
	bool filtered; /* by seccomp */
	long paranoid, kptr_restrict;
	uint64_t memlock;  /* the soft limit; UINT64_MAX for none */
	char lockdown[32]; /* the mode in force; "" when securityfs does not say */
	char security_modules[128], security_label[128];
};

void host_read(struct host *host);

static inline bool host_has(const struct host *host, int capability)
{
	return host->capabilities >> capability & 1;
}

/*
 * Debian and Ubuntu keep their release at X.Y.0, and give the true patch level elsewhere: in the
 * version text and in /proc/version_signature.
 */
uint64_t host_kernel_version(const char *release, const char *version, const char *signature);
/* With hardened usercopy, these can wait in the timer's interrupt for a lock that the CPU holds. */
bool host_kernel_can_deadlock(uint64_t kernel);
