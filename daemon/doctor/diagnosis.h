/* Tells the causes of a refusal apart. Each function gives true, and a finding, if it has one. */
#pragma once

#include "base/problem.h"
#include "doctor/finding.h"
#include "doctor/host.h"

bool diagnose_kernel(const struct host *host, struct finding *finding);
/* A user namespace, missing capabilities or a seccomp filter: what would stop any attempt. */
bool diagnose_privileges(const struct host *host, struct finding *finding);
/* Why the operation in `problem` was refused. */
bool diagnose_refusal(const struct host *host, const struct problem *problem,
		      struct finding *finding);

/* These cost a part of each profile. */
bool diagnose_pid_namespace(const struct host *host, struct finding *finding);
bool diagnose_file_access(const struct host *host, struct finding *finding);
bool diagnose_kernel_names(const struct host *host, struct finding *finding);
