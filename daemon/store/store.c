/* The writer's side of a store: its index, its limits, and the batches that it sets aside. */
#include "store/store.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/directory.h"
#include "base/file.h"
#include "base/log.h"
#include "store/batch_file.h"

#define UNFINISHED_FILE "unfinished"
#define DISK_BLOCK 4096
#define MAX_SET_ASIDE 16
/* Batches from before this start are checked so many at a time, newest first. */
#define CHECKS_AT_ONCE 64
#define REMOVALS_AT_ONCE 64

struct entry {
	struct batch_name name;
	uint64_t disk_bytes;
};

struct store {
	char *path;
	int directory;

	pthread_mutex_t append_lock; /* taken before `lock` */
	uint64_t unchecked_below;

	pthread_mutex_t lock;  /* of the rest; never held during I/O */
	struct entry *entries; /* by number */
	size_t count, capacity;
	struct batch_name set_aside[MAX_SET_ASIDE + 1]; /* by number */
	size_t set_aside_count;
	uint64_t newest;
	struct store_limits limits;
	struct store_stats stats;
};

static void remove_file(struct store *store, const struct batch_name *name, const char *suffix)
{
	char path[BATCH_NAME_SIZE];

	batch_name_format(name, suffix, path);
	if (unlinkat(store->directory, path, 0) < 0 && errno != ENOENT)
		log_warning("cannot remove %s/%s: %m", store->path, path);
}

/* The place of the first entry with this number or a higher one. */
static size_t place_of(const struct store *store, uint64_t number)
{
	size_t low = 0, high = store->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (store->entries[middle].name.number < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void remember_set_aside(struct store *store, const struct batch_name *name)
{
	struct batch_name *kept = store->set_aside, oldest = {};

	pthread_mutex_lock(&store->lock);
	kept[store->set_aside_count++] = *name;
	qsort(kept, store->set_aside_count, sizeof(*kept), batch_name_compare);
	if (store->set_aside_count > MAX_SET_ASIDE) {
		oldest = kept[0];
		memmove(kept, kept + 1, --store->set_aside_count * sizeof(*kept));
	}
	pthread_mutex_unlock(&store->lock);
	if (oldest.number)
		remove_file(store, &oldest, CORRUPT_SUFFIX);
}

/* False when another thread has done so already. */
static bool forget(struct store *store, uint64_t number, bool corrupt)
{
	pthread_mutex_lock(&store->lock);

	size_t place = place_of(store, number);
	bool found = place < store->count && store->entries[place].name.number == number;

	if (found) {
		struct entry *entry = &store->entries[place];

		store->stats.bytes -= entry->disk_bytes;
		store->stats.corrupt += corrupt;
		memmove(entry, entry + 1, (--store->count - place) * sizeof(*entry));
	}
	pthread_mutex_unlock(&store->lock);
	return found;
}

static int read_or_set_aside(struct store *store, const struct batch_name *name,
			     struct batch_info *info, struct buffer *out)
{
	int error = batch_file_read(store->directory, name, info, out);
	char from[BATCH_NAME_SIZE], to[BATCH_NAME_SIZE];

	if (error == -ENOENT)
		forget(store, name->number, false);
	if (error != -EBADMSG || !forget(store, name->number, true))
		return error;
	batch_name_format(name, BATCH_SUFFIX, from);
	batch_name_format(name, CORRUPT_SUFFIX, to);
	if (renameat(store->directory, from, store->directory, to) < 0) {
		log_warning("%s/%s is corrupt, and cannot be set aside: %m", store->path, from);
		return error;
	}
	log_warning("a corrupt batch is set aside as %s/%s; if more follow, check the disk",
		    store->path, to);
	remember_set_aside(store, name);
	return error;
}

int store_read(struct store *store, uint64_t number, struct batch_info *info, struct buffer *out)
{
	struct batch_name name = {};

	pthread_mutex_lock(&store->lock);

	size_t place = place_of(store, number);

	if (place < store->count)
		name = store->entries[place].name;
	pthread_mutex_unlock(&store->lock);
	if (!number || name.number != number)
		return -ENOENT;
	return read_or_set_aside(store, &name, info, out);
}

static void check_some(struct store *store)
{
	for (int i = 0; i < CHECKS_AT_ONCE && store->unchecked_below; i++) {
		struct batch_name name = {};
		struct batch_info info;

		pthread_mutex_lock(&store->lock);

		size_t place = place_of(store, store->unchecked_below);

		if (place)
			name = store->entries[place - 1].name;
		pthread_mutex_unlock(&store->lock);
		store->unchecked_below = name.number;
		if (name.number)
			read_or_set_aside(store, &name, &info, NULL);
	}
}

/* Every batch's age is looked at: a clock that was once wrong leaves them out of order. */
static size_t take_expired(struct store *store, struct batch_name expired[REMOVALS_AT_ONCE])
{
	const struct store_limits *limits = &store->limits;
	uint64_t now_ns = realtime_ns();
	size_t kept = 0, count = 0;

	pthread_mutex_lock(&store->lock);
	for (size_t i = 0; i < store->count; i++) {
		const struct entry *entry = &store->entries[i];
		uint64_t end_ns = entry->name.end_s * SECOND_NS;
		bool too_much = limits->max_bytes && store->stats.bytes > limits->max_bytes;
		bool too_old = limits->max_age_ns && end_ns < now_ns &&
			       now_ns - end_ns > limits->max_age_ns;

		if ((too_much || too_old) && i + 1 < store->count && count < REMOVALS_AT_ONCE) {
			expired[count++] = entry->name;
			store->stats.bytes -= entry->disk_bytes;
		} else {
			store->entries[kept++] = *entry;
		}
	}
	store->count = kept;
	store->stats.expired += count;
	pthread_mutex_unlock(&store->lock);
	return count;
}

static void keep_house(struct store *store)
{
	struct batch_name expired[REMOVALS_AT_ONCE];

	for (size_t count; (count = take_expired(store, expired));)
		for (size_t i = 0; i < count; i++)
			remove_file(store, &expired[i], BATCH_SUFFIX);
	check_some(store);
}

static int add_entry(struct store *store, const struct batch_name *name, uint64_t size)
{
	pthread_mutex_lock(&store->lock);

	int error = ARRAY_RESERVE(store->entries, store->capacity, store->count + 1);

	if (error == 0) {
		store->entries[store->count] = (struct entry){ *name, roundup(size, DISK_BLOCK) };
		store->stats.bytes += store->entries[store->count++].disk_bytes;
	}
	store->newest = MAX(store->newest, name->number);
	pthread_mutex_unlock(&store->lock);
	return error;
}

static int index_batch(void *context, const struct batch_name *name, bool set_aside)
{
	struct store *store = context;
	char path[BATCH_NAME_SIZE];
	struct stat status;

	if (set_aside) {
		store->newest = MAX(store->newest, name->number);
		remember_set_aside(store, name);
		return 0;
	}
	batch_name_format(name, BATCH_SUFFIX, path);
	if (fstatat(store->directory, path, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	return add_entry(store, name, status.st_size);
}

static int claim_directory(struct store *store, struct problem *problem)
{
	/* Profiles name every workload on the host, so the store itself is its owner's alone. */
	int error = directory_make(store->path, 0755);

	if (error == 0) {
		store->directory = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (store->directory < 0 || faccessat(store->directory, ".", W_OK, AT_EACCESS) < 0)
			error = -errno;
	}
	if (error < 0)
		return problem_set(problem, error,
				   "cannot use %s as the store: %m; give --store a directory that "
				   "hostprof can write to",
				   store->path);
	if (flock(store->directory, LOCK_EX | LOCK_NB) == 0)
		return 0;
	if (errno == EWOULDBLOCK)
		return problem_set(problem, -EBUSY,
				   "another hostprof is using the store at %s; stop it, or give "
				   "this one its own with --store",
				   store->path);
	return problem_set(problem, -errno,
			   "cannot lock the store at %s: %m; put it on a local file system",
			   store->path);
}

int store_open(const char *path, const struct store_limits *limits, struct store **out,
	       struct problem *problem)
{
	AUTO(store_close) struct store *store = malloc(sizeof(*store));

	if (store)
		*store = (struct store){ .path = strdup(path),
					 .directory = -1,
					 .append_lock = PTHREAD_MUTEX_INITIALIZER,
					 .lock = PTHREAD_MUTEX_INITIALIZER,
					 .limits = *limits };
	if (!store || !store->path)
		return problem_set(problem, -ENOMEM, "cannot open the store: %m");

	int error = claim_directory(store, problem);

	if (error < 0)
		return error;
	error = batch_list(store->directory, index_batch, store);
	if (error < 0)
		return problem_set(problem, error, "cannot list the store at %s: %m", path);
	if (store->count)
		qsort(store->entries, store->count, sizeof(*store->entries), batch_name_compare);
	if (renameat(store->directory, UNFINISHED_FILE, store->directory,
		     UNFINISHED_FILE CORRUPT_SUFFIX) == 0) {
		log_warning("a half-written batch from the last run is set aside in %s", path);
		store->stats.corrupt++;
	}
	store->unchecked_below = store->newest + 1;
	keep_house(store);
	*out = TAKE_PTR(store);
	return 0;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	close_fd(&store->directory);
	free(store->entries);
	free(store->path);
	free(store);
}

static int write_durably(struct store *store, const struct batch_name *name,
			 const struct buffer *file)
{
	int directory = store->directory;
	autoclose int fd = openat(directory, UNFINISHED_FILE,
				  O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
	int error = fd < 0 ? -errno : file_write_all(fd, file->data, file->size);
	char path[BATCH_NAME_SIZE];

	batch_name_format(name, BATCH_SUFFIX, path);
	if (error == 0 &&
	    (fdatasync(fd) < 0 || renameat(directory, UNFINISHED_FILE, directory, path) < 0))
		error = -errno;
	if (error < 0)
		unlinkat(directory, UNFINISHED_FILE, 0);
	else if (fsync(directory) < 0)
		log_warning("cannot sync %s: %m; a power cut may cost its last batches",
			    store->path);
	return error;
}

int store_append(struct store *store, uint64_t start_ns, uint64_t duration_ns, const void *data,
		 size_t size, struct problem *problem)
{
	AUTO_CLEAR(buffer_clear) struct buffer file = {};

	pthread_mutex_lock(&store->append_lock);

	struct batch_info info = { store_newest(store) + 1, start_ns, duration_ns };
	struct batch_name name = batch_name_of(&info);
	int error = batch_file_pack(&info, data, size, &file);

	if (error == 0)
		error = write_durably(store, &name, &file);
	if (error == 0)
		error = add_entry(store, &name, file.size);
	pthread_mutex_lock(&store->lock);
	store->stats.failed += error < 0;
	store->stats.written += error == 0;
	store->stats.written_bytes += error == 0 ? file.size : 0;
	pthread_mutex_unlock(&store->lock);
	keep_house(store);
	pthread_mutex_unlock(&store->append_lock);
	if (error < 0)
		return problem_set(problem, error, "cannot store a batch in %s: %m%s", store->path,
				   error == -ENOSPC || error == -EDQUOT
					   ? "; free some space, or lower the store's size limit"
					   : "");
	return 0;
}

void store_set_limits(struct store *store, const struct store_limits *limits)
{
	pthread_mutex_lock(&store->lock);
	store->limits = *limits;
	pthread_mutex_unlock(&store->lock);
}

void store_stats(struct store *store, struct store_stats *stats)
{
	pthread_mutex_lock(&store->lock);
	*stats = store->stats;
	stats->batches = store->count;
	if (store->count) {
		stats->oldest_ns = store->entries[0].name.start_s * SECOND_NS;
		stats->newest_ns = store->entries[store->count - 1].name.end_s * SECOND_NS;
	}
	pthread_mutex_unlock(&store->lock);
}

int store_directory(const struct store *store)
{
	return store->directory;
}

uint64_t store_newest(struct store *store)
{
	pthread_mutex_lock(&store->lock);

	uint64_t newest = store->newest;

	pthread_mutex_unlock(&store->lock);
	return newest;
}

uint64_t store_count_from(struct store *store, uint64_t number, uint64_t *first)
{
	pthread_mutex_lock(&store->lock);

	size_t place = place_of(store, number), count = store->count - place;

	*first = count ? store->entries[place].name.number : 0;
	pthread_mutex_unlock(&store->lock);
	return count;
}
