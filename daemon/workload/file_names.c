#include "workload/file_names.h"

#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/directory.h"
#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"

#define MAX_DIRECTORY_ENTRIES 16384
#define MAX_JSON_BYTES (4 << 20)
#define SETTLE_MS 200 /* files come in bursts, and a directory comes before its files */
#define REFRESH_PAUSE_NS (5 * SECOND_NS)

typedef void entry_reader(struct catalog *catalog, int directory, const char *name);

struct file_names {
	struct catalog *catalog;
	struct place {
		char path[PATH_MAX];
		entry_reader *read;
	} places[4];
	size_t place_count;
	int changes, wake;
	pthread_t thread;
	bool started;
	atomic_bool stopping;
	_Atomic uint64_t next_refresh_ns;
};

/* Kubernetes allows no '_' in these names. */
static bool split_in_three(char *text, char *parts[3])
{
	for (int i = 0; i < 3; i++) {
		parts[i] = strsep(&text, "_");
		if (!parts[i] || !parts[i][0])
			return false;
	}
	return !text;
}

void file_names_read_pod(struct catalog *catalog, const char *name)
{
	char copy[NAME_MAX + 1], *parts[3];
	struct identity pod = {};

	text_copy(copy, sizeof(copy), name);
	if (!split_in_three(copy, parts) || strlen(parts[2]) > POD_UID_LENGTH)
		return;
	text_copy(pod.pod_uid, sizeof(pod.pod_uid), parts[2]);
	identity_set(&pod, LABEL_NAMESPACE, parts[0]);
	identity_set(&pod, LABEL_POD, parts[1]);
	identity_set(&pod, LABEL_POD_UID, parts[2]);
	catalog_put(catalog, SOURCE_FILES, parts[2], &pod);
}

void file_names_read_container(struct catalog *catalog, const char *name, const char *target)
{
	char copy[NAME_MAX + 1], *parts[3];
	struct identity container = {};

	text_copy(copy, sizeof(copy), name);
	if (!text_ends_with(copy, ".log"))
		return;
	*strrchr(copy, '.') = '\0';

	char *dash = strrchr(copy, '-');

	if (!dash || !is_container_id(dash + 1))
		return;
	*dash = '\0';
	if (!split_in_three(copy, parts))
		return;

	const char *uid = strrchr(target, '_');
	size_t length = uid ? strcspn(++uid, "/") : 0;

	if (length && length <= POD_UID_LENGTH)
		memcpy(container.pod_uid, uid, length);
	identity_set(&container, LABEL_POD, parts[0]);
	identity_set(&container, LABEL_NAMESPACE, parts[1]);
	identity_set(&container, LABEL_POD_CONTAINER, parts[2]);
	catalog_put(catalog, SOURCE_FILES, dash + 1, &container);
}

static void read_pod_log(struct catalog *catalog, int directory, const char *name)
{
	file_names_read_pod(catalog, name);
}

static void read_container_log(struct catalog *catalog, int directory, const char *name)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(directory, name, target, sizeof(target) - 1);

	target[MAX(length, 0)] = '\0';
	file_names_read_container(catalog, name, target);
}

static bool read_file(int directory, const char *path, struct buffer *text)
{
	autoclose int fd = file_open_in_root(directory, path);

	return fd >= 0 && file_read_fd(fd, MAX_JSON_BYTES, text) == 0;
}

static void put_named(struct catalog *catalog, const char *id, const json_t *name,
		      const json_t *image)
{
	const char *text = json_string_value(name);
	struct identity container = {};

	/* Below Kubernetes, these engines make up a name that says less than the kubelet's. */
	if (!id || !is_container_id(id) || !text || text_after(text + (text[0] == '/'), "k8s_"))
		return;
	identity_set(&container, LABEL_CONTAINER_NAME, text + (text[0] == '/'));
	identity_set_image(&container, json_string_value(image));
	catalog_put(catalog, SOURCE_FILES, id, &container);
}

void file_names_read_docker(struct catalog *catalog, const char *id, const struct buffer *text)
{
	json_auto_t *config = json_loadb(buffer_text(text), text->size, JSON_ALLOW_NUL, NULL);

	put_named(catalog, id, json_object_get(config, "Name"),
		  json_object_get(json_object_get(config, "Config"), "Image"));
}

static void read_docker(struct catalog *catalog, int directory, const char *name)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};
	char path[NAME_MAX + sizeof("/config.v2.json")];

	if (!is_container_id(name) || catalog_keep(catalog, SOURCE_FILES, name))
		return;
	snprintf(path, sizeof(path), "%s/config.v2.json", name);
	if (read_file(directory, path, &text))
		file_names_read_docker(catalog, name, &text);
}

void file_names_read_podman(struct catalog *catalog, const struct buffer *text)
{
	json_auto_t *containers = json_loadb(buffer_text(text), text->size, JSON_ALLOW_NUL, NULL);
	const json_t *container;
	size_t i;

	json_array_foreach(containers, i, container) {
		const char *inner = json_string_value(json_object_get(container, "metadata"));
		json_auto_t *metadata = json_loads(inner ?: "", 0, NULL);

		put_named(catalog, json_string_value(json_object_get(container, "id")),
			  json_array_get(json_object_get(container, "names"), 0),
			  json_object_get(metadata, "image-name"));
	}
}

static void read_podman(struct catalog *catalog, int directory, const char *name)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};

	if (text_ends_with(name, "containers.json") && read_file(directory, name, &text))
		file_names_read_podman(catalog, &text);
}

static void scan(struct file_names *names)
{
	catalog_mark(names->catalog, SOURCE_FILES);
	for (const struct place *place = names->places; place < names->places + names->place_count;
	     place++) {
		/* Without inotify, or before the directory exists, only a miss prompts a look. */
		inotify_add_watch(names->changes, place->path, IN_CREATE | IN_DELETE | IN_MOVED_TO);

		AUTO(closedir) DIR *directory = opendir(place->path);
		const struct dirent *entry;

		for (int i = 0;
		     directory && i < MAX_DIRECTORY_ENTRIES && (entry = readdir(directory)); i++)
			place->read(names->catalog, dirfd(directory), entry->d_name);
	}
	catalog_sweep(names->catalog, SOURCE_FILES);
}

static void *run(void *context)
{
	struct file_names *names = context;
	struct pollfd sources[] = { { names->wake, POLLIN }, { names->changes, POLLIN } };
	char events[4096];

	while (!names->stopping) {
		poll(sources, ARRAY_SIZE(sources), -1);
		poll(sources, 1, SETTLE_MS);
		for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
			while (read(sources[i].fd, events, sizeof(events)) > 0)
				continue;
		if (!names->stopping)
			scan(names);
	}
	return NULL;
}

static void add_place(struct file_names *names, const char *top, const char *below,
		      entry_reader *read)
{
	struct place *place = &names->places[names->place_count++];

	snprintf(place->path, sizeof(place->path), "%s/%s", top, below);
	place->read = read;
}

DEFINE_CLEANUP(struct file_names, file_names_stop)

int file_names_start(const struct workloads_options *options, struct catalog *catalog,
		     struct file_names **out)
{
	AUTO(file_names_stop) struct file_names *names = calloc(1, sizeof(*names));

	if (!names)
		return -ENOMEM;
	names->catalog = catalog;
	names->changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	names->wake = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (names->wake < 0)
		return -errno;
	if (options->kubernetes != KUBERNETES_OFF) {
		add_place(names, options->log_directory, "pods", read_pod_log);
		add_place(names, options->log_directory, "containers", read_container_log);
	}
	add_place(names, options->docker_directory, "containers", read_docker);
	add_place(names, options->podman_directory, "overlay-containers", read_podman);
	scan(names);

	int error = thread_start(&names->thread, "containers", run, names);

	if (error)
		return error;
	names->started = true;
	*out = TAKE_PTR(names);
	return 0;
}

void file_names_stop(struct file_names *names)
{
	if (!names)
		return;
	if (names->started) {
		names->stopping = true;
		eventfd_write(names->wake, 1);
		pthread_join(names->thread, NULL);
	}
	close_fd(&names->changes);
	close_fd(&names->wake);
	free(names);
}

void file_names_refresh(struct file_names *names)
{
	uint64_t now = monotonic_ns();

	if (now < names->next_refresh_ns)
		return;
	names->next_refresh_ns = now + REFRESH_PAUSE_NS;
	eventfd_write(names->wake, 1);
}
