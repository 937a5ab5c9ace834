#include "workload/workloads.h"

#include <limits.h>
#include <sys/utsname.h>

#include "base/libcurl.h"
#include "base/text.h"
#include "workload/file_names.h"
#include "workload/pod_watch.h"

#define MAX_URL 512

struct workloads {
	struct catalog *catalog;
	struct file_names *files;
	struct pod_watch *watch; /* NULL when the API is not asked */
	char node[256];
	bool kubernetes, opt_in, skip_unknown;
};

static const char *either(const char *given, const char *otherwise)
{
	return given && given[0] ? given : otherwise;
}

/* The API as a pod reaches it; NULL outside a pod, or in one that was given no token. */
static const char *url_in_cluster(const char *account_directory, char url[MAX_URL])
{
	const char *host = either(getenv("KUBERNETES_SERVICE_HOST"), NULL);
	const char *port = either(getenv("KUBERNETES_SERVICE_PORT"), "443");
	char token[PATH_MAX];

	snprintf(token, sizeof(token), "%s/token", account_directory);
	if (!host || access(token, F_OK) < 0)
		return NULL;
	snprintf(url, MAX_URL, strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
	return url;
}

/* The setting that cannot do without the API, or NULL. */
static const char *api_needed_by(const struct workloads_options *options)
{
	if (options->opt_in)
		return "kubernetes.opt_in";
	if (options->skip_unknown)
		return "kubernetes.skip_unknown";
	return options->kubernetes == KUBERNETES_ON ? "kubernetes.mode on" : NULL;
}

int workloads_check_options(const struct workloads_options *options, struct problem *problem)
{
	const char *url = either(options->api_url, NULL);

	if (options->pod_label_count > WORKLOADS_MAX_POD_LABELS)
		return problem_set(problem, -EINVAL,
				   "kubernetes.pod_labels may name at most %d labels",
				   WORKLOADS_MAX_POD_LABELS);
	if (url && !text_after(url, "https://") && !text_after(url, "http://"))
		return problem_set(problem, -EINVAL,
				   "kubernetes.api_url must start with https:// or http://");
	if (api_needed_by(options) && options->kubernetes == KUBERNETES_OFF)
		return problem_set(problem, -EINVAL,
				   "%s needs pods' annotations, but kubernetes.mode is off",
				   api_needed_by(options));
	return 0;
}

static int check_api_is_known(const struct workloads_options *options, struct problem *problem)
{
	if (!options->api_url && api_needed_by(options))
		return problem_set(
			problem, -EINVAL,
			"%s needs the Kubernetes API, and none is known: run in a pod with a "
			"service account's token, or set kubernetes.api_url",
			api_needed_by(options));
	return 0;
}

int workloads_new(const struct workloads_options *given, struct workloads **out,
		  struct problem *problem)
{
	struct workloads_options options = *given;
	struct utsname host = {};
	char url[MAX_URL];

	uname(&host);
	options.node_name = either(given->node_name, either(getenv("NODE_NAME"), host.nodename));
	options.service_account_directory = either(given->service_account_directory,
						   "/var/run/secrets/kubernetes.io/serviceaccount");
	options.api_url =
		either(given->api_url, url_in_cluster(options.service_account_directory, url));
	options.log_directory = either(given->log_directory, "/var/log");
	options.docker_directory = either(given->docker_directory, "/var/lib/docker");
	options.podman_directory = either(given->podman_directory, "/var/lib/containers/storage");

	bool asks_api = options.kubernetes != KUBERNETES_OFF && options.api_url;
	int error =
		workloads_check_options(&options, problem) ?: check_api_is_known(&options, problem);

	if (!error && asks_api)
		error = libcurl_start(problem);
	if (error)
		return error;

	AUTO(workloads_free) struct workloads *workloads = calloc(1, sizeof(*workloads));

	if (!workloads || !(workloads->catalog = catalog_new()))
		return problem_set(problem, -ENOMEM, "cannot keep workloads' names: %m");
	text_copy(workloads->node, sizeof(workloads->node), options.node_name);
	workloads->kubernetes = options.kubernetes != KUBERNETES_OFF;
	workloads->opt_in = options.opt_in;
	workloads->skip_unknown = options.skip_unknown;
	error = file_names_start(&options, workloads->catalog, &workloads->files);
	if (!error && asks_api)
		error = pod_watch_start(&options, workloads->catalog, &workloads->watch);
	if (error)
		return problem_set(problem, error, "cannot follow workloads' names: %m");
	*out = TAKE_PTR(workloads);
	return 0;
}

void workloads_free(struct workloads *workloads)
{
	if (!workloads)
		return;
	pod_watch_stop(workloads->watch);
	file_names_stop(workloads->files);
	catalog_free(workloads->catalog);
	free(workloads);
}

/* The name that a person would look for, and that lasts over restarts. */
static void name_service(struct cgroup_path *path, const struct process_facts *facts,
			 struct labels *labels)
{
	char *unit = path->user_unit[0] ? path->user_unit : path->unit;
	const char *name =
		labels_get(labels, LABEL_POD_CONTAINER) ?: labels_get(labels, LABEL_CONTAINER_NAME);

	if (labels_get(labels, LABEL_SERVICE))
		return;
	/* A scope is a login session or an application's launch: its name says nothing. */
	if (!name && !path->unit_is_outside && text_ends_with(unit, ".service")) {
		*strrchr(unit, '.') = '\0';
		unit[strcspn(unit, "@")] = '\0';
		name = unit;
	}
	labels_set(labels, LABEL_SERVICE, either(name, either(facts->executable, "kernel")));
}

bool workloads_label(void *context, const struct process_facts *facts, struct labels *labels)
{
	struct workloads *workloads = context;
	struct catalog_answer answer = {};
	struct cgroup_path path;

	cgroup_path_parse(facts->cgroup ?: "", &path);
	if (!workloads->kubernetes)
		path.pod_uid[0] = '\0';
	labels_set(labels, LABEL_UNIT, path.unit);
	labels_set(labels, LABEL_USER_UNIT, path.user_unit);
	labels_set(labels, LABEL_CONTAINER_ID, path.container_id);
	labels_set(labels, LABEL_POD_UID, path.pod_uid);
	if (path.container_id[0] || path.pod_uid[0]) {
		answer = catalog_describe(workloads->catalog, &path, labels);
		if (!answer.known)
			file_names_refresh(workloads->files);
	}
	if (answer.in_pod || workloads->watch)
		labels_set(labels, LABEL_NODE, workloads->node);
	labels_set(labels, LABEL_HOST, workloads->node);
	name_service(&path, facts, labels);
	if (answer.in_pod && workloads->skip_unknown && !answer.annotations_known)
		return false;
	if (answer.in_pod && workloads->opt_in)
		return answer.choice == CHOICE_IN;
	return answer.choice != CHOICE_OUT;
}

void workloads_status(struct workloads *workloads, struct workloads_status *status)
{
	*status = (struct workloads_status){};
	if (workloads->watch)
		pod_watch_status(workloads->watch, status);

	bool from_api = status->lists && !status->last_error[0];

	status->pods = catalog_pod_count(workloads->catalog, from_api ? SOURCE_API : SOURCE_FILES);
	status->source = from_api ? "api" : status->pods ? "logs" : "none";
	status->dropped = catalog_dropped(workloads->catalog);
}
