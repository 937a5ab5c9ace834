#include "export/cursor.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"

/* One line of one length, rewritten in place: that needs no free space, and is never half done. */
#define RECORD_SIZE 64

static size_t spell(const struct cursor *cursor, char record[RECORD_SIZE])
{
	return snprintf(record, RECORD_SIZE, "%020" PRIu64 " %010" PRIu32 " %010" PRIu32 "\n",
			cursor->batch, cursor->samples, cursor->layout);
}

static bool parse(const char *record, struct cursor *cursor)
{
	char spelled[RECORD_SIZE], *end;

	cursor->batch = strtoull(record, &end, 10);
	cursor->samples = strtoul(end, &end, 10);
	cursor->layout = strtoul(end, &end, 10);
	spell(cursor, spelled);
	return cursor->batch && text_equal(record, spelled);
}

static int open_file(struct store *store, const char *backend)
{
	char name[128];

	snprintf(name, sizeof(name), "%s.cursor", backend);
	return openat(store_directory(store), name, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW,
		      0600);
}

void cursor_open(struct cursor *cursor, struct store *store, const char *backend)
{
	uint64_t present = store_newest(store) + 1, oldest;
	char record[RECORD_SIZE] = "";
	struct cursor saved = { .fd = open_file(store, backend) };

	*cursor = (struct cursor){ .fd = saved.fd, .batch = present };
	if (saved.fd >= 0 && pread(saved.fd, record, sizeof(record) - 1, 0) > 0) {
		if (!parse(record, &saved)) {
			store_count_from(store, 0, &oldest);
			cursor->batch = oldest ?: present;
			log_warning(
				"the cursor of the backend %s is damaged, so all that the store "
				"holds is sent again",
				backend);
			if (ftruncate(saved.fd, 0) < 0)
				close_fd(&cursor->fd);
		} else if (saved.batch < present) { /* else the batches were removed by hand */
			*cursor = saved;
		}
	}
	cursor_save(cursor, store, backend, false);
}

void cursor_save(struct cursor *cursor, struct store *store, const char *backend, bool sync)
{
	char record[RECORD_SIZE];
	size_t size = spell(cursor, record);

	if (cursor->fd < 0)
		cursor->fd = open_file(store, backend);
	if (cursor->fd < 0 || pwrite(cursor->fd, record, size, 0) < 0 ||
	    (sync && fdatasync(cursor->fd) < 0))
		log_warning("cannot save the cursor of the backend %s: %m; a restart may repeat or "
			    "skip batches",
			    backend);
}

void cursor_close(struct cursor *cursor)
{
	close_fd(&cursor->fd);
}
