/* The systemd unit, container and pod of each process: as labels, and as a way to select. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/problem.h"
#include "process/facts.h"
#include "profile/labels.h"

#define LABEL_UNIT "systemd.unit"
#define LABEL_USER_UNIT "systemd.user_unit"
#define LABEL_CONTAINER_ID "container.id"
#define LABEL_CONTAINER_NAME "container.name"
#define LABEL_IMAGE "container.image.name"
#define LABEL_IMAGE_TAG "container.image.tag"
#define LABEL_NODE "k8s.node.name"
#define LABEL_NAMESPACE "k8s.namespace.name"
#define LABEL_POD "k8s.pod.name"
#define LABEL_POD_UID "k8s.pod.uid"
#define LABEL_POD_CONTAINER "k8s.container.name"
#define LABEL_POD_LABEL_PREFIX "k8s.pod.label."

/* "false" keeps a pod out of every profile; "true" lets it in where pods must opt in. */
#define ANNOTATION_PROFILE "hostprof/profile"
#define WORKLOADS_MAX_POD_LABELS 24

enum kubernetes_mode {
	KUBERNETES_AUTO, /* the API inside a pod or with an api_url; else the kubelet's log names */
	KUBERNETES_ON,   /* the same, but it is an error when no API is known */
	KUBERNETES_OFF,
};

/* A zeroed struct gives the defaults, as does "" for a text. Everything is copied. */
struct workloads_options {
	enum kubernetes_mode kubernetes;
	const char *node_name;                 /* $NODE_NAME, else the host's name */
	const char *api_url;                   /* from $KUBERNETES_SERVICE_HOST and _PORT */
	const char *service_account_directory; /* /var/run/secrets/kubernetes.io/serviceaccount */
	const char *log_directory;             /* /var/log, which holds pods/ and containers/ */
	const char *docker_directory;          /* /var/lib/docker, for containers' names */
	const char *podman_directory;          /* /var/lib/containers/storage, likewise */
	const char *const *pod_labels;         /* keys of the pod labels to put on samples */
	size_t pod_label_count;
	bool opt_in;       /* leave out pods that are not annotated "true" */
	bool skip_unknown; /* leave out pods whose annotations the API has not given */
};

struct workloads;

/* -EINVAL for options that are wrong on any host. */
int workloads_check_options(const struct workloads_options *options, struct problem *problem);
/* Starts a thread, and waits a few seconds at most for the pods. -EINVAL means bad settings. */
int workloads_new(const struct workloads_options *given, struct workloads **out,
		  struct problem *problem);
/* After its filters and the recordings that use it. */
void workloads_free(struct workloads *workloads);
DEFINE_CLEANUP(struct workloads, workloads_free)

/*
 * A labeller_function, whose context is the `struct workloads`. It sets service.name, and gives
 * false for a pod that has opted out or that the options leave out. Safe from any thread; it does
 * no I/O.
 */
bool workloads_label(void *workloads, const struct process_facts *facts, struct labels *labels);

struct workloads_status {
	const char *source;   /* where pods' names come from now: "api", "logs" or "none" */
	uint64_t pods;        /* known now */
	uint64_t lists;       /* complete lists from the API */
	uint64_t errors;      /* failed requests */
	uint64_t dropped;     /* pods and containers that did not fit */
	char last_error[512]; /* cause and remedy; empty while the API answers or is not asked */
};

void workloads_status(struct workloads *workloads, struct workloads_status *status);

struct workload_names {
	const char *const *items;
	size_t count;
};

/* A process must match one name of each kind that is given. Names may be shell patterns. */
struct workload_selection {
	struct workload_names units;      /* ".service" may be left out */
	struct workload_names containers; /* a name, or at least 4 digits of an ID */
	struct workload_names namespaces;
	struct workload_names pods; /* NAME or NAMESPACE/NAME */
};

struct workload_filter;

/* Copies the selection. An empty one passes everything. */
int workload_filter_new(struct workloads *workloads, const struct workload_selection *selection,
			struct workload_filter **out);
void workload_filter_free(struct workload_filter *filter);
DEFINE_CLEANUP(struct workload_filter, workload_filter_free)

/* workloads_label() with the filter as its context: also false for what is not selected. */
bool workload_filter_label(void *filter, const struct process_facts *facts, struct labels *labels);

/*
 * The cgroup v2 directories that hold the selection now, so that the kernel samples nothing else;
 * the filter owns them. There are none for an empty selection, or where only the labeller can tell
 * (cgroup v1). -ESRCH when nothing that runs matches. This suits a recording of limited length: a
 * unit that restarts, or a new pod, gets a new cgroup, so the daemon relies on the labeller alone.
 */
int workload_filter_cgroups(struct workload_filter *filter, struct workload_names *directories,
			    struct problem *problem);
