/* Selection by the names of units, containers, namespaces and pods. */
#include <fnmatch.h>
#include <fts.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/text.h"
#include "base/text_list.h"
#include "workload/workloads.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"
#define INITIAL_CGROUP_NAMESPACE 0xEFFFFFFBU /* its inode, fixed in the kernel */
#define MAX_DIRECTORIES 16                   /* with more, the labeller alone selects */
#define MIN_ID_DIGITS 4

enum kind {
	UNIT,
	CONTAINER,
	NAMESPACE,
	POD,
	KIND_COUNT
};

struct workload_filter {
	struct workloads *workloads;
	struct text_list patterns[KIND_COUNT];
	struct text_list directories;
};

/* Unit names hold backslashes, which are not escapes here. */
static bool label_matches(const struct labels *labels, const char *key, const char *pattern)
{
	const char *value = labels_get(labels, key);

	return value && fnmatch(pattern, value, FNM_NOESCAPE) == 0;
}

static bool unit_matches(const struct labels *labels, const char *pattern)
{
	char service[NAME_MAX + sizeof(".service")];

	snprintf(service, sizeof(service), "%s.service", pattern);
	return label_matches(labels, LABEL_UNIT, pattern) ||
	       label_matches(labels, LABEL_UNIT, service) ||
	       label_matches(labels, LABEL_USER_UNIT, pattern) ||
	       label_matches(labels, LABEL_USER_UNIT, service);
}

static bool container_matches(const struct labels *labels, const char *pattern)
{
	const char *id = labels_get(labels, LABEL_CONTAINER_ID);

	return label_matches(labels, LABEL_CONTAINER_NAME, pattern) ||
	       label_matches(labels, LABEL_POD_CONTAINER, pattern) ||
	       (id && strlen(pattern) >= MIN_ID_DIGITS && text_after(id, pattern));
}

static bool namespace_matches(const struct labels *labels, const char *pattern)
{
	return label_matches(labels, LABEL_NAMESPACE, pattern);
}

static bool pod_matches(const struct labels *labels, const char *pattern)
{
	const char *slash = strchr(pattern, '/');
	char namespace[NAME_MAX + 1];

	if (!slash)
		return label_matches(labels, LABEL_POD, pattern);
	snprintf(namespace, sizeof(namespace), "%.*s", (int)(slash - pattern), pattern);
	return namespace_matches(labels, namespace) && label_matches(labels, LABEL_POD, slash + 1);
}

static const struct {
	const char *option, *lister;
	bool (*matches)(const struct labels *labels, const char *pattern);
} kinds[KIND_COUNT] = {
	[UNIT] = { "--unit", "systemctl list-units --state=running", unit_matches },
	[CONTAINER] = { "--container", "docker ps, podman ps or crictl ps", container_matches },
	[NAMESPACE] = { "--namespace", "kubectl get pods -A -o wide", namespace_matches },
	[POD] = { "--pod", "kubectl get pods -A -o wide", pod_matches },
};

int workload_filter_new(struct workloads *workloads, const struct workload_selection *selection,
			struct workload_filter **out)
{
	const struct workload_names names[KIND_COUNT] = {
		[UNIT] = selection->units,
		[CONTAINER] = selection->containers,
		[NAMESPACE] = selection->namespaces,
		[POD] = selection->pods,
	};
	AUTO(workload_filter_free) struct workload_filter *filter = calloc(1, sizeof(*filter));

	if (!filter)
		return -ENOMEM;
	filter->workloads = workloads;
	for (int kind = 0; kind < KIND_COUNT; kind++)
		if (text_list_add_all(&filter->patterns[kind], names[kind].items,
				      names[kind].count) < 0)
			return -ENOMEM;
	*out = TAKE_PTR(filter);
	return 0;
}

void workload_filter_free(struct workload_filter *filter)
{
	if (!filter)
		return;
	for (int kind = 0; kind < KIND_COUNT; kind++)
		text_list_clear(&filter->patterns[kind]);
	text_list_clear(&filter->directories);
	free(filter);
}

static bool is_selected(const struct workload_filter *filter, const struct labels *labels)
{
	for (int kind = 0; kind < KIND_COUNT; kind++) {
		const struct text_list *patterns = &filter->patterns[kind];
		bool matched = !patterns->count;

		for (size_t i = 0; i < patterns->count && !matched; i++)
			matched = kinds[kind].matches(labels, patterns->items[i]);
		if (!matched)
			return false;
	}
	return true;
}

bool workload_filter_label(void *context, const struct process_facts *facts, struct labels *labels)
{
	struct workload_filter *filter = context;

	return workloads_label(filter->workloads, facts, labels) && is_selected(filter, labels);
}

DEFINE_CLEANUP(FTS, fts_close)

/* Adds the topmost cgroups below `mount` whose processes would be selected, until too many. */
static int search(struct workload_filter *filter, const char *mount, struct text_list *found,
		  bool *opted_out)
{
	char *roots[] = { (char *)mount, NULL };
	AUTO(fts_close) FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);

	if (!walk)
		return -errno;
	for (FTSENT *entry; found->count <= MAX_DIRECTORIES && (entry = fts_read(walk));) {
		if (entry->fts_info != FTS_D)
			continue;

		AUTO_CLEAR(labels_clear) struct labels labels = {};
		struct process_facts facts = { .cgroup = entry->fts_path + strlen(mount) };
		bool allowed = workloads_label(filter->workloads, &facts, &labels);

		if (!is_selected(filter, &labels))
			continue;
		*opted_out |= !allowed;
		if (allowed && text_list_add(found, entry->fts_path) < 0)
			return -ENOMEM;
		fts_set(walk, entry, FTS_SKIP);
	}
	return 0;
}

static bool is_cgroup2(const char *path)
{
	struct statfs status;

	return statfs(path, &status) == 0 && status.f_type == CGROUP2_SUPER_MAGIC;
}

/* In a cgroup namespace, or without the mount, finding nothing proves nothing. */
static bool sees_all_cgroups(void)
{
	struct stat status;

	return stat("/proc/self/ns/cgroup", &status) == 0 &&
	       status.st_ino == INITIAL_CGROUP_NAMESPACE &&
	       (is_cgroup2(CGROUP_MOUNT) || access(CGROUP_MOUNT "/cpu/tasks", F_OK) == 0);
}

static int refuse(const struct workload_filter *filter, bool opted_out, struct problem *problem)
{
	AUTO_CLEAR(buffer_clear) struct buffer given = {};
	const char *lister = "";

	for (int kind = 0; kind < KIND_COUNT; kind++) {
		for (size_t i = 0; i < filter->patterns[kind].count; i++) {
			buffer_printf(&given, " %s %s", kinds[kind].option,
				      filter->patterns[kind].items[i]);
			lister = kinds[kind].lister;
		}
	}
	if (opted_out)
		return problem_set(problem, -ESRCH,
				   "only pods that are kept out of profiles match%s; annotate "
				   "them " ANNOTATION_PROFILE "=true",
				   buffer_text(&given));
	return problem_set(problem, -ESRCH, "nothing that runs on this host matches%s; see %s",
			   buffer_text(&given), lister);
}

int workload_filter_cgroups(struct workload_filter *filter, struct workload_names *directories,
			    struct problem *problem)
{
	struct text_list *found = &filter->directories;
	const struct labels none = {};
	bool hybrid = is_cgroup2(CGROUP_MOUNT "/unified"), opted_out = false;
	bool usable = hybrid || is_cgroup2(CGROUP_MOUNT);

	*directories = (struct workload_names){};
	text_list_clear(found);
	if (is_selected(filter, &none))
		return 0;

	int error =
		search(filter, hybrid ? CGROUP_MOUNT "/unified" : CGROUP_MOUNT, found, &opted_out);

	if (!error && !found->count && hybrid) {
		usable = false;
		error = search(filter, CGROUP_MOUNT, found, &opted_out);
	}
	if (error && error != -ENOENT)
		return problem_set(problem, error, "cannot search " CGROUP_MOUNT ": %m");
	if (!found->count && (opted_out || sees_all_cgroups()))
		return refuse(filter, opted_out, problem);
	if (usable && found->count <= MAX_DIRECTORIES)
		*directories = (struct workload_names){ text_list_items(found), found->count };
	return 0;
}
