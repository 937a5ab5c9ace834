/* What the path of a cgroup says about the processes in it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_ID_DIGITS 64
#define POD_UID_LENGTH 36

/* Each is "" when the path does not hold one. */
struct cgroup_path {
	char unit[256];
	char user_unit[256]; /* below a user's own manager */
	char container_id[CONTAINER_ID_DIGITS + 1];
	char pod_uid[POD_UID_LENGTH + 1]; /* a static pod's is 32 digits without dashes */
	bool unit_is_outside;             /* it holds the container, and does not run in it */
};

void cgroup_path_parse(const char *path, struct cgroup_path *parsed);
bool is_container_id(const char *text);
