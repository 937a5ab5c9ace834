#include "doctor/doctor.h"

#include "base/cleanup.h"
#include "base/log.h"
#include "doctor/causes.h"
#include "doctor/diagnosis.h"

static int refuse(struct problem *problem, int error, const char *what,
		  const struct finding *finding)
{
	AUTO_CLEAR(buffer_clear) struct buffer remedies = {};

	finding_add_remedies(finding, "", &remedies);
	return problem_set(problem, error, "%s\ncause: %s%s", what, finding->text,
			   buffer_text(&remedies));
}

int doctor_preflight(bool allow_unsafe_kernel, bool whole_host, struct problem *problem)
{
	struct finding finding = {};
	struct host host;

	host_read(&host);
	if (diagnose_privileges(&host, &finding))
		return refuse(problem, -EPERM, "cannot profile", &finding);
	if (diagnose_kernel(&host, &finding)) {
		if (!allow_unsafe_kernel)
			return refuse(problem, -EOPNOTSUPP, "will not profile on this kernel",
				      &finding);
		log_warning("%s; going on because of --allow-unsafe-kernel", finding.text);
	}
	if (whole_host && diagnose_pid_namespace(&host, &finding))
		log_warning("%s; for the whole host, use %s with Docker or %s in a pod",
			    finding.text, cause_pid_namespace.docker, cause_pid_namespace.pod);
	if (diagnose_file_access(&host, &finding))
		log_warning("%s", finding.text);
	return 0;
}

void doctor_explain(struct problem *problem)
{
	struct finding finding = {};
	struct host host;
	enum problem_operation operation = problem->operation;

	host_read(&host);
	if (diagnose_refusal(&host, problem, &finding))
		refuse(problem, problem->error, problem->text, &finding);
	problem->operation = operation;
}
