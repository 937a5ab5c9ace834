/* What is known of this host's pods and containers. Every call is safe from any thread. */
#pragma once

#include "base/cleanup.h"
#include "profile/labels.h"
#include "workload/cgroup_path.h"

/* Where both know a label, the later one counts. */
enum catalog_source {
	SOURCE_FILES,
	SOURCE_API,
	SOURCE_COUNT,
};

enum pod_choice {
	CHOICE_NONE,
	CHOICE_IN,
	CHOICE_OUT,
};

/* A pod, whose key is its UID as cgroups spell it; or a container, whose key is its ID. */
struct identity {
	struct labels labels;
	char pod_uid[POD_UID_LENGTH + 1]; /* its own, or its pod's; "" outside Kubernetes */
	enum pod_choice choice;
};

static inline void identity_clear(struct identity *identity)
{
	labels_clear(&identity->labels);
}

/* Sets a label from outside text, which may be NULL, unless it is too long to be a name. */
void identity_set(struct identity *identity, const char *key, const char *value);
/* From a reference such as "registry:5000/shop/web:1.2@sha256:...", which may be NULL. */
void identity_set_image(struct identity *identity, const char *reference);

struct catalog;

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);
DEFINE_CLEANUP(struct catalog, catalog_free)

/* Adds or replaces, and leaves `identity` without labels. What does not fit is counted. */
void catalog_put(struct catalog *catalog, enum catalog_source source, const char *key,
		 struct identity *identity);
/* Counts as putting the same again. False when the key is unknown. */
bool catalog_keep(struct catalog *catalog, enum catalog_source source, const char *key);
/*
 * What has gone is retired, and stays for some minutes, for the samples that are still under way.
 * A sweep retires all that was not put since the last catalog_mark().
 */
void catalog_retire_pod(struct catalog *catalog, enum catalog_source source, const char *pod_uid);
void catalog_mark(struct catalog *catalog, enum catalog_source source);
void catalog_sweep(struct catalog *catalog, enum catalog_source source);

struct catalog_answer {
	bool known, in_pod;
	bool annotations_known; /* the API has described the pod */
	enum pod_choice choice;
};

/* Adds the labels of the path's container and pod. */
struct catalog_answer catalog_describe(struct catalog *catalog, const struct cgroup_path *path,
				       struct labels *labels);
/* Those that are not retired. */
size_t catalog_pod_count(struct catalog *catalog, enum catalog_source source);
size_t catalog_dropped(struct catalog *catalog);
