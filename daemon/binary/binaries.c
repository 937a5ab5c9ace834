/* Finds, opens and asks about files. */
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "binary/internal.h"
#include "binary/opening.h"
#include "process/access.h"
#include "process/maps.h"

#define MAX_OPEN_FILES (MAX_PUBLISHED_FILES / 2)
#define SPARE_DESCRIPTORS 512
#define MAX_OPEN_FAILURES 8
#define MAX_MISSES 1024 /* mostly through processes that have ended */
#define MAX_PRELOADED_PAGES 32
#define MAX_DIRECTORY_BYTES 2048
#define LARGEST_OWN_MAPS (4 * 1024 * 1024UL)

const char *binary_name(const struct binary *binary)
{
	const char *slash = strrchr(binary->path, '/');

	return slash ? slash + 1 : binary->path;
}

void binaries_close(struct binaries *binaries, struct binary *binary)
{
	if (binary->generation == client_generation(binaries->client))
		client_tell(binaries->client, TELL_CLOSE_FILE, binary->id);
	binary->generation = 0;
	binaries->counters.open -= binary->path_fd >= 0;
	close_fd(&binary->path_fd);
	close_fd(&binary->root_fd);
}

void binaries_remove(struct binaries *binaries, struct binary *binary)
{
	binaries_close(binaries, binary);
	hashmap_remove(&binaries->by_key, &binary->key, sizeof(binary->key));
	hashmap_remove(&binaries->by_id, &binary->id, sizeof(binary->id));
	binaries->counters.known--;
	free(binary->path);
	free(binary);
}

struct binary *binaries_find(const struct binaries *binaries, uint32_t id)
{
	return hashmap_get(&binaries->by_id, &id, sizeof(id));
}

static struct binary *find_or_add(struct binaries *binaries, const struct file_key *key,
				  const char *name)
{
	struct binary *binary = hashmap_get(&binaries->by_key, key, sizeof(*key));

	if (binary || binaries->by_key.count >= 2UL * MAX_KNOWN_FILES)
		return binary;
	do
		binaries->last_id++;
	while (binaries_find(binaries, binaries->last_id));
	if (binaries->last_id > LAST_FILE_ID || !(binary = malloc(sizeof(*binary))))
		return NULL;
	*binary = (struct binary){ .key = *key,
				   .id = binaries->last_id,
				   .path_fd = -1,
				   .root_fd = -1,
				   .path = strdup(name) };
	binaries->counters.known++;
	if (binary->path && hashmap_put(&binaries->by_key, key, sizeof(*key), binary) == 0 &&
	    hashmap_put(&binaries->by_id, &binary->id, sizeof(binary->id), binary) == 0)
		return binary;
	binaries_remove(binaries, binary);
	return NULL;
}

/* Every 64-bit process has the same vDSO as this one, so a copy of ours serves as its file. */
static int add_vdso(struct binaries *binaries)
{
	AUTO_CLEAR(buffer_clear) struct buffer maps = {};
	struct binary *vdso = find_or_add(binaries, &(struct file_key){}, "[vdso]");
	int r = file_read("/proc/self/maps", LARGEST_OWN_MAPS, &maps);
	struct maps_line line;

	if (!vdso || r < 0)
		return vdso ? r : -ENOMEM;
	vdso->path_fd = memfd_create("vdso", MFD_CLOEXEC);
	if (vdso->path_fd < 0)
		return -errno;
	binaries->counters.open++;
	for (char *rest = (char *)maps.data; maps_next(&rest, &line);)
		if (line.start == getauxval(AT_SYSINFO_EHDR))
			r = file_write_all(vdso->path_fd, (const void *)line.start,
					   line.end - line.start);
	return r;
}

void binaries_expect(struct binaries *binaries, const char *path)
{
	struct buffer *known = &binaries->directories;
	const char *slash = strrchr(path, '/');
	size_t length = slash ? slash - path : 0;

	if (!length || path[0] != '/' || length > MAX_DIRECTORY_BYTES / 4)
		return;
	for (const char *directory = buffer_text(known); directory[0];
	     directory += strlen(directory) + 1)
		if (strlen(directory) == length && memcmp(directory, path, length) == 0)
			return;
	while (known->size + length >= MAX_DIRECTORY_BYTES) {
		size_t oldest = strlen(buffer_text(known)) + 1;

		memmove(known->data, known->data + oldest, known->size - oldest);
		buffer_truncate(known, known->size - oldest);
	}
	buffer_add(known, path, length);
	buffer_add_byte(known, 0);
}

int binaries_new(struct kernel_tables *tables, struct guard *guard, struct client *client,
		 struct binaries **out)
{
	struct binaries *binaries = calloc(1, sizeof(*binaries));
	struct rlimit descriptors = { SPARE_DESCRIPTORS, SPARE_DESCRIPTORS };

	if (!binaries)
		return -ENOMEM;
	*binaries = (struct binaries){ .tables = tables, .guard = guard, .client = client };
	getrlimit(RLIMIT_NOFILE, &descriptors);
	/* Each takes two descriptors. */
	binaries->open_limit =
		MIN(MAX_OPEN_FILES,
		    (descriptors.rlim_cur - MIN(descriptors.rlim_cur / 2, SPARE_DESCRIPTORS)) / 2);
	binaries_expect(binaries, "/usr/bin/");

	int r = add_vdso(binaries);

	if (r < 0) {
		binaries_free(binaries);
		return r;
	}
	*out = binaries;
	return 0;
}

void binaries_free(struct binaries *binaries)
{
	struct binary *binary;

	if (!binaries)
		return;
	HASHMAP_FOR_EACH(binary, &binaries->by_key)
		binaries_remove(binaries, binary);
	hashmap_clear(&binaries->by_key, NULL);
	hashmap_clear(&binaries->by_id, NULL);
	buffer_clear(&binaries->directories);
	free(binaries);
}

static void publish(struct binaries *binaries, struct binary *binary)
{
	struct file_entry entry = { binary->id, CODE_ELF, binary->runtime };

	if (binary->state != BINARY_READY)
		entry = (struct file_entry){ binary->id, binary->state == BINARY_FOREIGN
								 ? CODE_GENERATED
								 : CODE_UNREADABLE };
	if (binary->id != VDSO_FILE_ID)
		binary->published =
			kernel_tables_set_file(binaries->tables, &binary->key, &entry) == 0;
}

static void give_up(struct binaries *binaries, struct binary *binary, int error)
{
	log_debug("cannot read %s: %s", binary->path, strerror(-error));
	binary->state = error == -ENOEXEC ? BINARY_FOREIGN : BINARY_UNREADABLE;
	binary->error = error;
	binary->given_up_ns = monotonic_ns();
	binaries->counters.unreadable += error != -ENOEXEC;
	publish(binaries, binary);
}

static int open_anyhow(struct binaries *binaries, const pid_t threads[2],
		       const struct listed_mapping *mapping, struct opened_file *file, int *root_fd)
{
	int r = -ENOENT;

	if (binaries->counters.open >= binaries->open_limit)
		return -EMFILE;
	for (int i = 0; i < 2 && r == -ENOENT && (!i || threads[0] != threads[1]); i++) {
		r = opening_by_mapping(binaries->guard, binaries->tables, threads[i], mapping,
				       file);
		if (r == 0)
			*root_fd = access_open_root(threads[i]);
		if (r == -ESRCH || r == -EACCES) /* what /proc says of a thread that is ending */
			r = -ENOENT;
	}
	if (r == -ENOENT && opening_by_name(binaries->guard, binaries->tables,
					    &binaries->directories, mapping, file) == 0)
		return 0;
	return r;
}

/* Takes the file's descriptor over, and the root's if the file was not open. */
static struct binary *adopt(struct binaries *binaries, const struct opened_file *file,
			    pid_t bringer, int *root_fd)
{
	autoclose int path_fd = file->path_fd;
	struct binary *binary = find_or_add(binaries, &file->key, file->path);
	char *path = NULL;

	if (!binary || binary->path_fd >= 0 || !(path = strdup(file->path)))
		return binary;
	free(binary->path);
	binary->path = path;
	binary->path_fd = TAKE_FD(path_fd);
	binary->bringer = *root_fd >= 0 && bringer != getpid() ? bringer : 0;
	binary->root_fd = TAKE_FD(*root_fd);
	binary->open_failures = 0;
	binary->due_to_close = false;
	binary->opened_ns = binary->used_ns = monotonic_ns();
	binaries->counters.open++;
	binaries_expect(binaries, path);
	return binary;
}

struct binary *binaries_open(struct binaries *binaries, const pid_t threads[2],
			     struct listed_mapping *mapping)
{
	struct binary *binary = NULL;
	struct opened_file file;
	autoclose int root_fd = -1;

	if (mapping->kind == CODE_VDSO)
		return binaries_find(binaries, VDSO_FILE_ID);
	if (mapping->key.size) {
		if (!(binary = find_or_add(binaries, &mapping->key, mapping->name)))
			return NULL;
		binary->used_ns = monotonic_ns();
		binary->due_to_close = false;
		if (binary->path_fd >= 0 || binary->state >= BINARY_FOREIGN)
			return binary;
	}

	int r = open_anyhow(binaries, threads, mapping, &file, &root_fd);

	if (r < 0) {
		binaries->counters.not_opened++;
		/* Another process may yet offer it; but one that nobody can must not stay cold for
		 * ever. */
		if (binary && r != -EMFILE && ++binary->open_failures >= MAX_OPEN_FAILURES &&
		    (r != -ENOENT || binary->open_failures >= MAX_MISSES))
			give_up(binaries, binary, r);
		return binary;
	}

	mapping->key = file.key;
	return adopt(binaries, &file, threads[1], &root_fd);
}

static struct question question_about(const struct binary *binary, enum message_type type,
				      const void *payload, size_t size)
{
	return (struct question){
		type, binary->id, payload, size, -1, binary->root_fd, SUBJECT_ROOT(binary->root_fd)
	};
}

int binaries_hand_over(struct binaries *binaries, struct binary *binary)
{
	if (binary->generation == client_generation(binaries->client))
		return 0;
	if (binary->path_fd < 0 || binary->state >= BINARY_FOREIGN)
		return -EBADF;

	struct question question =
		question_about(binary, ASK_OPEN_FILE, binary->path, strlen(binary->path) + 1);
	struct file_answer found;
	struct reader answer;

	question.fd = opening_pack(binaries->guard, binary->path_fd, binary->key.device);

	int r = question.fd < 0 ? question.fd : client_ask(binaries->client, &question, &answer);

	close_fd(&question.fd);
	if (r < 0)
		return r;
	reader_copy(&answer, &found, sizeof(found));
	if (answer.failed || found.runtime >= RUNTIME_COUNT)
		return -EBADMSG;
	found.info.build_id[BUILD_ID_TEXT_SIZE - 1] = 0;
	binary->info = found.info;
	binary->runtime = found.runtime;
	binary->state = BINARY_READY;
	binary->generation = client_generation(binaries->client);
	return 0;
}

int binaries_ask(struct binaries *binaries, struct binary *binary, enum message_type type,
		 const void *payload, size_t size, struct reader *answer)
{
	int r = -ECHILD;
	bool handed_over = false;

	/* One death may have had another cause; a second is this file's doing. */
	for (int attempt = 0; attempt < 2 && r == -ECHILD; attempt++) {
		struct question question = question_about(binary, type, payload, size);

		r = binaries_hand_over(binaries, binary);
		handed_over = r == 0;
		if (handed_over && type != ASK_OPEN_FILE)
			r = client_ask(binaries->client, &question, answer);
	}
	if (r == -ECHILD || r == -ETIMEDOUT || (!handed_over && r != -EBADF && r != -ECANCELED))
		give_up(binaries, binary, r);
	return r;
}

void binaries_prepare(struct binaries *binaries, struct binary *binary)
{
	if (binary->state == BINARY_NEW)
		binaries_ask(binaries, binary, ASK_OPEN_FILE, NULL, 0, NULL);
	if (!binary->published && binary->state != BINARY_NEW &&
	    (binary->state != BINARY_READY || binary->path_fd >= 0))
		publish(binaries, binary);
}

const struct unwind_rule *binaries_find_rule(struct binaries *binaries, uint64_t point)
{
	struct arena *arena = kernel_tables_arena(binaries->tables);
	const struct unwind_rule *rule = arena_find_rule(arena, point);
	struct binary *binary = rule ? NULL : binaries_find(binaries, CODE_POINT_FILE(point));

	if (!binary)
		return rule;

	struct image_row no_rules = { .offset =
					      CODE_POINT_OFFSET(point) & ~(CODE_PAGE_SIZE - 1ULL) };
	struct reader answer;
	int r = binaries_ask(binaries, binary, ASK_ROWS, &no_rules.offset, sizeof(no_rules.offset),
			     &answer);

	if (r == -EBADF || r == -ECANCELED || binary->state != BINARY_READY)
		return NULL;
	/* A page that cannot be read gets an entry too, or it would miss for ever. */
	if (r < 0 || arena_add_page(arena, point, (const void *)answer.data,
				    answer.size / sizeof(struct image_row)) < 0)
		arena_add_page(arena, point, &no_rules, 1);
	return arena_find_rule(arena, point);
}

struct binary *binaries_open_path(struct binaries *binaries, pid_t pid, const char *path)
{
	autoclose int root_fd = access_open_root(pid);
	struct opened_file file;

	if (binaries->counters.open >= binaries->open_limit ||
	    opening_by_path(binaries->guard, binaries->tables, pid, path, &file) < 0)
		return NULL;
	return adopt(binaries, &file, pid, &root_fd);
}

void binaries_preload(struct binaries *binaries, const char *path)
{
	struct binary *binary = binaries_open_path(binaries, getpid(), path);

	if (!binary)
		return;
	binaries_prepare(binaries, binary);

	uint64_t first = binary->info.code_start / CODE_PAGE_SIZE;

	for (uint64_t page = first;
	     page * CODE_PAGE_SIZE < binary->info.code_end && page < first + MAX_PRELOADED_PAGES &&
	     !(page >> (FILE_OFFSET_BITS - CODE_PAGE_SHIFT));
	     page++)
		binaries_find_rule(binaries, CODE_POINT(binary->id, page * CODE_PAGE_SIZE));
}

const struct binaries_counters *binaries_counters(const struct binaries *binaries)
{
	return &binaries->counters;
}

void binaries_note_use(struct binaries *binaries, uint32_t id, uint64_t now_ns)
{
	struct binary *binary = binaries_find(binaries, id);

	if (binary)
		binary->used_ns = now_ns;
}
