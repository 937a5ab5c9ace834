#include "store/batch_file.h"

#include <assert.h>
#include <fcntl.h>
#include <inttypes.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/directory.h"
#include "base/file.h"
#include "base/reader.h"
#include "base/text.h"
#include "format/compress.h"

#define ZSTD_SKIPPABLE_FRAME 0x184d2a50
#define MAGIC "HPRF"
#define FILE_VERSION 1

/* It is a frame that zstd skips, so `zstd -dc` gives a batch's content. */
struct header {
	uint32_t frame_magic, frame_size;
	uint64_t checksum; /* XXH3 of all that follows it in the file */
	char magic[4];
	uint32_t version;
	struct batch_info info;
};
static_assert(sizeof(struct header) == 48, "the header is part of the format");

#define FRAME_SIZE (sizeof(struct header) - offsetof(struct header, checksum))

static uint64_t checksum_of(const uint8_t *file, size_t size)
{
	size_t start = offsetof(struct header, magic);

	return XXH3_64bits(file + start, size - start);
}

struct batch_name batch_name_of(const struct batch_info *info)
{
	return (struct batch_name){
		.number = info->number,
		.start_s = info->start_ns / SECOND_NS,
		.end_s = (info->start_ns + info->duration_ns) / SECOND_NS + 1,
	};
}

void batch_name_format(const struct batch_name *name, const char *suffix, char to[BATCH_NAME_SIZE])
{
	snprintf(to, BATCH_NAME_SIZE, "%012" PRIu64 "-%" PRIu32 "-%" PRIu32 "%s", name->number,
		 name->start_s, name->end_s, suffix);
}

/* Only the one spelling counts, so the store never touches a file that it did not write. */
static bool parse_name(const char *text, const char *suffix, struct batch_name *name)
{
	char spelled[BATCH_NAME_SIZE], *end;

	name->number = strtoull(text, &end, 10);
	name->start_s = *end ? strtoul(end + 1, &end, 10) : 0;
	name->end_s = *end ? strtoul(end + 1, &end, 10) : 0;
	batch_name_format(name, suffix, spelled);
	return text_equal(spelled, text) && name->number && name->number < INT64_MAX;
}

int batch_name_compare(const void *left, const void *right)
{
	const struct batch_name *a = left, *b = right;

	return (a->number > b->number) - (a->number < b->number);
}

int batch_list(int directory, batch_lister *list, void *context)
{
	int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return -errno;

	AUTO(closedir) DIR *listing = fdopendir(fd);
	struct batch_name name;
	int error = 0;

	if (!listing) {
		close_fd(&fd);
		return -errno;
	}
	while (error >= 0) {
		errno = 0;

		const struct dirent *entry = readdir(listing);

		if (!entry)
			return -errno;

		bool set_aside = text_ends_with(entry->d_name, CORRUPT_SUFFIX);

		if (parse_name(entry->d_name, set_aside ? CORRUPT_SUFFIX : BATCH_SUFFIX, &name))
			error = list(context, &name, set_aside);
	}
	return error;
}

int batch_file_pack(const struct batch_info *info, const void *data, size_t size,
		    struct buffer *out)
{
	struct header header = { ZSTD_SKIPPABLE_FRAME, FRAME_SIZE, 0, MAGIC, FILE_VERSION, *info };
	size_t start = out->size;

	if (size > BATCH_MAX_BYTES)
		return -EFBIG;
	buffer_add(out, &header, sizeof(header));

	int error = zstd_compress(data, size, out);

	if (error < 0)
		return error;
	header.checksum = checksum_of(out->data + start, out->size - start);
	memcpy(out->data + start, &header, sizeof(header));
	return 0;
}

int batch_file_unpack(const void *file, size_t size, struct batch_info *info, struct buffer *out)
{
	struct reader reader = reader_of(file, size);
	struct header header;

	reader_copy(&reader, &header, sizeof(header));
	if (header.frame_magic != ZSTD_SKIPPABLE_FRAME ||
	    memcmp(header.magic, MAGIC, sizeof(header.magic)) != 0 ||
	    header.checksum != checksum_of(file, size))
		return -EBADMSG;
	if (header.version != FILE_VERSION)
		return -EPROTONOSUPPORT;
	if (header.frame_size != FRAME_SIZE)
		return -EBADMSG;
	*info = header.info;
	if (!out)
		return 0;

	int error = zstd_expand(reader.data + reader.position, reader_left(&reader),
				BATCH_MAX_BYTES, out);

	return error == -EFBIG ? -EBADMSG : error;
}

int batch_file_read(int directory, const struct batch_name *name, struct batch_info *info,
		    struct buffer *out)
{
	AUTO_CLEAR(buffer_clear) struct buffer file = {};
	char path[BATCH_NAME_SIZE];

	batch_name_format(name, BATCH_SUFFIX, path);

	autoclose int fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
	int error = fd < 0 ? -errno : file_read_fd(fd, 2 * BATCH_MAX_BYTES, &file);

	if (error == -EFBIG || error == -EIO || error == -EISDIR || error == -ELOOP)
		return -EBADMSG;
	if (error >= 0)
		error = batch_file_unpack(file.data, file.size, info, out);
	return error == 0 && info->number != name->number ? -EBADMSG : error;
}
