#include "workload/cgroup_path.h"

#include <limits.h>

#include "base/array.h"
#include "base/text.h"

#define HEX_DIGITS "0123456789abcdef"
#define STATIC_POD_DIGITS 32

bool is_container_id(const char *text)
{
	return strspn(text, HEX_DIGITS) == CONTAINER_ID_DIGITS && !text[CONTAINER_ID_DIGITS];
}

/* "ID", "RUNTIME-ID[.scope]" or "SLICE:RUNTIME:ID". A monitor's "crio-conmon-ID" is none of them.
 */
static bool find_container(const char *part, char id[CONTAINER_ID_DIGITS + 1])
{
	static const char *const prefixes[] = {
		"", "cri-containerd-", "crio-", "docker-", "libpod-", "libpod-payload-", "nerdctl-",
	};
	const char *colon = strrchr(part, ':');

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		const char *digits = text_after(colon ? colon + 1 : part, prefixes[i]);

		if (!digits || strspn(digits, HEX_DIGITS) != CONTAINER_ID_DIGITS)
			continue;

		const char *end = digits + CONTAINER_ID_DIGITS;

		if (!*end || text_equal(end, ".scope")) {
			text_copy(id, CONTAINER_ID_DIGITS + 1, digits);
			return true;
		}
	}
	return false;
}

/* "podUID", or "...-podUID.slice" with '_' for each '-'. */
static bool find_pod(const char *part, char uid[POD_UID_LENGTH + 1])
{
	const char *inner = strstr(part, "-pod");
	const char *start = inner ? inner + strlen("-pod") : text_after(part, "pod");
	size_t length = start ? strspn(start, HEX_DIGITS "-_") : 0;

	if (length != POD_UID_LENGTH && length != STATIC_POD_DIGITS)
		return false;
	if (inner ? !text_after(start + length, ".slice") : start[length] != '\0')
		return false;
	text_copy(uid, length + 1, start);
	for (char *dash = uid; (dash = strchr(dash, '_'));)
		*dash = '-';
	return true;
}

static bool is_unit(const char *part)
{
	static const char *const endings[] = { ".service", ".scope", ".socket", ".mount", ".swap" };

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (part[0] != '.' && text_ends_with(part, endings[i]))
			return true;
	return false;
}

static void take_part(struct cgroup_path *parsed, const char *part)
{
	/* The innermost pod counts, since a cluster's node may itself be a container. */
	if (find_pod(part, parsed->pod_uid)) {
		parsed->container_id[0] = parsed->unit[0] = parsed->user_unit[0] = '\0';
		find_container(part, parsed->container_id);
		return;
	}
	/* What a pod's container starts within itself is still that container's work. */
	char id[CONTAINER_ID_DIGITS + 1];

	if (find_container(part, id)) {
		if (!parsed->pod_uid[0] || !parsed->container_id[0])
			memcpy(parsed->container_id, id, sizeof(id));
		parsed->unit_is_outside = true;
		return;
	}
	if (!is_unit(part))
		return;
	/* systemd puts '_' before a name that could be taken for a controller's file. */
	part += part[0] == '_';
	if (!parsed->unit[0] || parsed->unit_is_outside) {
		text_copy(parsed->unit, sizeof(parsed->unit), part);
		parsed->user_unit[0] = '\0';
		parsed->unit_is_outside = false;
	} else if (!parsed->user_unit[0] && text_after(parsed->unit, "user@")) {
		text_copy(parsed->user_unit, sizeof(parsed->user_unit), part);
	}
}

void cgroup_path_parse(const char *path, struct cgroup_path *parsed)
{
	*parsed = (struct cgroup_path){};
	while (*(path += strspn(path, "/"))) {
		size_t length = strcspn(path, "/");
		char part[NAME_MAX + 1];

		if (length < sizeof(part)) {
			memcpy(part, path, length);
			part[length] = '\0';
			take_part(parsed, part);
		}
		path += length;
	}
}
