#include "process/family.h"

#include <signal.h>
#include <string.h>

#include "base/array.h"
#include "base/directory.h"
#include "base/file.h"

#define LARGEST_PROC_FILE (1024 * 1024UL) /* a status lists every group */
#define STAT_PARENT_FIELD 4
#define STAT_START_FIELD 22
#define MAX_GENERATIONS 1024

int pid_list_add(struct pid_list *list, pid_t pid)
{
	if (ARRAY_RESERVE(list->pids, list->capacity, list->count + 1) < 0)
		return -ENOMEM;
	list->pids[list->count++] = pid;
	return 0;
}

void pid_list_clear(struct pid_list *list)
{
	free(list->pids);
	*list = (struct pid_list){};
}

int pid_list_add_directory(struct pid_list *list, const char *path)
{
	AUTO(closedir) DIR *directory = opendir(path);

	if (!directory)
		return -errno;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && pid_list_add(list, pid) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int read_proc_file(pid_t pid, const char *name, struct buffer *text)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return file_read(path, LARGEST_PROC_FILE, text);
}

int process_read_stat(pid_t pid, struct process_stat *stat)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};
	int r = read_proc_file(pid, "stat", &text);
	/* The name before it can hold anything, parentheses too. */
	const char *space = r < 0 ? NULL : strrchr(buffer_text(&text), ')');
	struct process_stat found = {};

	for (int field = 3; space && (space = strchr(space + 1, ' ')); field++) {
		if (field == 3)
			found.state = space[1];
		if (field == STAT_PARENT_FIELD)
			found.parent = (pid_t)strtol(space, NULL, 10);
		if (field == STAT_START_FIELD) {
			found.start_ticks = strtoull(space, NULL, 10);
			*stat = found;
			return 0;
		}
	}
	return r < 0 ? r : -EBADMSG;
}

int64_t process_read_status(pid_t pid, const char *field)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};
	int r = read_proc_file(pid, "status", &text);
	char needle[64];

	if (r < 0)
		return r;
	snprintf(needle, sizeof(needle), "\n%s:", field);

	const char *line = strstr(buffer_text(&text), needle);

	return line ? strtoll(line + strlen(needle), NULL, 10) : -ENODATA;
}

pid_t process_of_thread(pid_t thread)
{
	return (pid_t)process_read_status(thread, "Tgid");
}

static int compare_pids(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

int pid_list_add_descendants(struct pid_list *list)
{
	AUTO_CLEAR(pid_list_clear) struct pid_list all = {};
	int r = pid_list_add_directory(&all, "/proc");
	autofree pid_t *parents = calloc(all.count + 1, sizeof(*parents));

	if (r < 0 || !parents)
		return r < 0 ? r : -ENOMEM;
	for (size_t i = 0; i < all.count; i++) {
		struct process_stat stat;

		if (process_read_stat(all.pids[i], &stat) == 0)
			parents[i] = stat.parent;
	}
	for (size_t generation = 0, first = 0; generation < MAX_GENERATIONS && first < list->count;
	     generation++) {
		size_t count = list->count - first;

		qsort(list->pids + first, count, sizeof(pid_t), compare_pids);
		for (size_t i = 0; i < all.count; i++) {
			if (!bsearch(&parents[i], list->pids + first, count, sizeof(pid_t),
				     compare_pids))
				continue;
			parents[i] = 0;
			if (pid_list_add(list, all.pids[i]) < 0)
				return -ENOMEM;
		}
		first += count;
	}
	return 0;
}

static uint64_t statm_bytes(pid_t pid, bool with_shared)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};
	char *rest = pid > 0 && read_proc_file(pid, "statm", &text) == 0
			     ? strchr(buffer_text(&text), ' ')
			     : NULL;

	if (!rest)
		return 0;
	uint64_t resident = strtoull(rest, &rest, 10), shared = strtoull(rest, NULL, 10);

	return (resident - (with_shared ? 0 : MIN(shared, resident))) * sysconf(_SC_PAGESIZE);
}

uint64_t process_resident_bytes(pid_t pid)
{
	return statm_bytes(pid, true);
}

uint64_t process_private_bytes(pid_t pid)
{
	return statm_bytes(pid, false);
}

bool process_is_gone(pid_t pid)
{
	return kill(pid, 0) < 0 && errno == ESRCH;
}
