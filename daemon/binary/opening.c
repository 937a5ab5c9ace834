#include "binary/opening.h"

#include "base/text.h"
#include "process/family.h"

static int ask_about_file(struct guard *guard, enum errand_kind kind, int path_fd, uint64_t subject,
			  struct buffer *reply)
{
	return guard_run(guard, &(struct errand){ kind, subject, path_fd }, reply);
}

static int key_by_status(struct guard *guard, int path_fd, uint64_t subject, struct file_key *key)
{
	AUTO_CLEAR(buffer_clear) struct buffer reply = {};
	int r = ask_about_file(guard, ERRAND_DESCRIBE_FILE, path_fd, subject, &reply);

	if (r == 0)
		memcpy(key, reply.data, sizeof(*key));
	return r;
}

/* A sampler knows a file by a mapping of it, so it gets one in the opener. */
static int key_of(struct guard *guard, struct kernel_tables *tables, int path_fd, uint64_t subject,
		  struct file_key *key)
{
	if (kernel_tables_are_blind(tables))
		return key_by_status(guard, path_fd, subject, key);

	struct probe probe = kernel_tables_probe(tables);
	struct errand errand = { ERRAND_PROBE_FILE, subject, probe.fd, &probe.slot,
				 sizeof(probe.slot) };
	AUTO_CLEAR(buffer_clear) struct buffer address = {};

	return ask_about_file(guard, ERRAND_MAP_FILE, path_fd, subject, NULL)
		       ?: guard_run(guard, &errand, &address)
		       ?: kernel_tables_probed_key(tables, *(const uint64_t *)address.data, key);
}

/* Finding it waits for the process, and its key for the file's server: each has its own subject. */
static int open_and_verify(struct guard *guard, struct kernel_tables *tables, enum errand_kind find,
			   const struct mapping_request *request, struct opened_file *file)
{
	const struct file_key *expected = &request->mapping.key;
	uint64_t process =
		SUBJECT_PROCESS(request->thread ? process_of_thread(request->thread) : 0);
	struct errand errand = { find, process, -1, request, sizeof(*request) };
	AUTO_CLEAR(buffer_clear) struct buffer path = {};
	autoclose int fd = guard_run(guard, &errand, &path);
	int r = fd < 0 ? fd
		       : key_of(guard, tables, fd,
				expected->device ? SUBJECT_DEVICE(expected->device) : process,
				&file->key);

	/* A process that hangs says nothing of the file, which another may yet offer. */
	if (r < 0)
		return fd == -ETIMEDOUT ? -ENOENT : r;
	/* After an overlay's copy-up the link leads to another file, which may hold the same code.
	 */
	if (expected->size && memcmp(&file->key, expected, sizeof(*expected)) != 0) {
		errand.kind = ERRAND_COMPARE_WITH_MEMORY;
		errand.fd = fd;
		if (!request->thread || file->key.size != expected->size ||
		    guard_run(guard, &errand, NULL) < 0)
			return -ESTALE;
		file->key = *expected;
	}
	text_copy(file->path, sizeof(file->path), buffer_text(&path));
	file->path_fd = TAKE_FD(fd);
	return 0;
}

int opening_by_mapping(struct guard *guard, struct kernel_tables *tables, pid_t thread,
		       const struct listed_mapping *mapping, struct opened_file *file)
{
	struct mapping_request request = { thread, *mapping };

	return open_and_verify(guard, tables, ERRAND_FIND_MAPPED, &request, file);
}

int opening_by_name(struct guard *guard, struct kernel_tables *tables,
		    const struct buffer *directories, const struct listed_mapping *mapping,
		    struct opened_file *file)
{
	struct mapping_request request = { .mapping = *mapping };

	if (!mapping->key.size || directories->size >= sizeof(request.place))
		return -ENOENT;
	memcpy(request.place, buffer_text(directories), directories->size);
	return open_and_verify(guard, tables, ERRAND_FIND_BY_NAME, &request, file);
}

int opening_by_path(struct guard *guard, struct kernel_tables *tables, pid_t thread,
		    const char *path, struct opened_file *file)
{
	struct mapping_request request = { thread };

	text_copy(request.place, sizeof(request.place), path);
	return open_and_verify(guard, tables, ERRAND_FIND_BY_PATH, &request, file);
}

int opening_pack(struct guard *guard, int path_fd, uint32_t device)
{
	return ask_about_file(guard, ERRAND_PACK_FILE, path_fd, SUBJECT_DEVICE(device), NULL);
}

int opening_fetch_code(struct guard *guard, int path_fd, uint32_t device, const uint64_t *offsets,
		       size_t count)
{
	struct fetch_request request = { count };
	struct errand errand = { ERRAND_FETCH_CODE, SUBJECT_DEVICE(device), path_fd, &request,
				 sizeof(request) };

	if (count > MAX_FETCHED_OFFSETS)
		return -E2BIG;
	memcpy(request.offsets, offsets, count * sizeof(*offsets));
	return guard_run(guard, &errand, NULL);
}
