/* Every cause that the doctor knows, with its remedies. */
#pragma once

#include "doctor/finding.h"

extern const struct cause cause_old_kernel;
extern const struct cause cause_deadlock;
extern const struct cause cause_kernel_build;
extern const struct cause cause_user_namespace;
extern const struct cause cause_unprivileged;
extern const struct cause cause_capability;
extern const struct cause cause_seccomp;
extern const struct cause cause_security_module;
extern const struct cause cause_paranoid;
extern const struct cause cause_memlock;
extern const struct cause cause_memory;
extern const struct cause cause_open_files;
extern const struct cause cause_lockdown;
extern const struct cause cause_verifier;
extern const struct cause cause_no_btf;
extern const struct cause cause_btf_hidden;
extern const struct cause cause_no_event;
extern const struct cause cause_pid_namespace;
extern const struct cause cause_kptr_restrict;
extern const struct cause cause_no_kallsyms;
extern const struct cause cause_no_unwind_data;
extern const struct cause cause_no_symbols;
extern const struct cause cause_idle;
