/* Names from the files of the kubelet, Docker and podman, kept in the catalog by a thread. */
#pragma once

#include "base/buffer.h"
#include "workload/catalog.h"
#include "workload/workloads.h"

struct file_names;

/* No directory in the options is empty. Reads the files once before it returns. */
int file_names_start(const struct workloads_options *options, struct catalog *catalog,
		     struct file_names **out);
void file_names_stop(struct file_names *names);
/* Asks for another look, for a container that nobody knows. Never waits. */
void file_names_refresh(struct file_names *names);

/* An entry of the kubelet's pods/: NAMESPACE_POD_UID. */
void file_names_read_pod(struct catalog *catalog, const char *name);
/* A link in its containers/: POD_NAMESPACE_CONTAINER-ID.log, to .../POD'S ENTRY/CONTAINER/N.log. */
void file_names_read_container(struct catalog *catalog, const char *name, const char *target);
/* Docker's config.v2.json of one container, and podman's containers.json. */
void file_names_read_docker(struct catalog *catalog, const char *id, const struct buffer *text);
void file_names_read_podman(struct catalog *catalog, const struct buffer *text);
