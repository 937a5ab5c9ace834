#include "inspector/debug_file.h"

#include <limits.h>
#include <zlib.h>

#include "base/text.h"
#include "inspector/inflate.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_MINI_DEBUG_INFO (16U << 20)
#define MAX_CHECKSUMMED_FILE (512U << 20)

struct wanted {
	const struct finder *finder;
	const char *build_id;
	uint32_t checksum; /* decides when there is no build ID */
};

static bool has_checksum(const struct extent *bytes, uint32_t expected)
{
	struct stream stream;
	uLong checksum = 0;

	if (bytes->size > MAX_CHECKSUMMED_FILE)
		return false;
	stream_start(&stream, bytes);
	for (uint64_t position = 0; position < bytes->size; position += STREAM_WINDOW) {
		struct reader *reader = stream_at(&stream, position, STREAM_WINDOW);

		checksum = crc32(checksum, reader->data, (uInt)reader->size);
	}
	return checksum == expected;
}

static bool has_more_to_say(const struct elf_file *file)
{
	struct elf_section section;

	return elf_section_of_type(file, SHT_SYMTAB, &section) ||
	       elf_section_named(file, ".debug_info", &section) ||
	       elf_section_named(file, ".debug_str", &section);
}

static int try_name(const struct wanted *wanted, enum finder_place place, const char *name,
		    struct elf_file **out)
{
	AUTO(elf_file_free) struct elf_file *file = NULL;
	int fd = wanted->finder->open(wanted->finder->context, place, name);

	if (fd < 0)
		return fd;
	if (elf_file_open(fd, &file) || !has_more_to_say(file))
		return -ENOENT;
	/* A debug file of another build would give believable, wrong names. */
	if (wanted->build_id[0] ? !text_equal(file->build_id, wanted->build_id)
				: !has_checksum(&file->bytes, wanted->checksum))
		return -ENOENT;
	*out = TAKE_PTR(file);
	return 0;
}

static int try_build_id(const struct wanted *wanted, enum finder_place place, struct elf_file **out)
{
	char name[PATH_MAX];

	if (strlen(wanted->build_id) < 4)
		return -ENOENT;
	if (place == FIND_DOWNLOADED)
		return try_name(wanted, place, wanted->build_id, out);
	snprintf(name, sizeof(name), "%s.build-id/%.2s/%s.debug",
		 place == FIND_IN_TARGET ? DEBUG_ROOT "/" : "", wanted->build_id,
		 wanted->build_id + 2);
	return try_name(wanted, place, name, out);
}

static int try_debug_link(struct wanted *wanted, const struct elf_file *file, const char *path,
			  struct elf_file **out)
{
	static const struct {
		const char *before, *after; /* the file's own directory */
	} places[] = { { "", "/" }, { "", "/.debug/" }, { DEBUG_ROOT, "/" } };
	const char *slash = path ? strrchr(path, '/') : NULL;
	char link[NAME_MAX + 1], name[PATH_MAX];
	struct elf_section section;

	if (!slash || !elf_section_named(file, ".gnu_debuglink", &section))
		return -ENOENT;
	extent_text(&section.bytes, 0, link, sizeof(link));
	if (!link[0] || strchr(link, '/'))
		return -ENOENT;
	wanted->checksum = extent_u32(&section.bytes, (strlen(link) + 4) & ~3UL);
	for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++) {
		snprintf(name, sizeof(name), "%s%.*s%s%s", places[i].before, (int)(slash - path),
			 path, places[i].after, link);
		if (!text_equal(name, path) && !try_name(wanted, FIND_IN_TARGET, name, out))
			return 0;
	}
	return -ENOENT;
}

static int try_outside_target(const struct wanted *wanted, struct elf_file **out)
{
	return try_build_id(wanted, FIND_ON_HOST, out) ? try_build_id(wanted, FIND_DOWNLOADED, out)
						       : 0;
}

int debug_file_find(const struct elf_file *file, const char *path, const struct finder *finder,
		    struct elf_file **out)
{
	struct wanted wanted = { finder, file->build_id };

	if (!finder)
		return -ENOENT;
	if (!try_build_id(&wanted, FIND_IN_TARGET, out) ||
	    !try_debug_link(&wanted, file, path, out))
		return 0;
	return try_outside_target(&wanted, out);
}

int debug_file_find_shared(const struct elf_file *debug, const struct finder *finder,
			   struct elf_file **out)
{
	char path[PATH_MAX], build_id[sizeof(debug->build_id)];
	struct wanted wanted = { finder, build_id };
	uint8_t id_bytes[ELF_LONGEST_BUILD_ID];
	struct elf_section section;
	const char *below_root;
	struct extent id;

	if (!finder || !elf_section_named(debug, ".gnu_debugaltlink", &section))
		return -ENOENT;
	extent_text(&section.bytes, 0, path, sizeof(path));
	id = extent_slice(&section.bytes, strlen(path) + 1, sizeof(id_bytes));
	if (!id.size || extent_read(&id, 0, id_bytes, id.size))
		return -ENOENT;
	elf_format_build_id(build_id, id_bytes, id.size);
	below_root = text_after(path, DEBUG_ROOT "/");
	if ((path[0] == '/' && !try_name(&wanted, FIND_IN_TARGET, path, out)) ||
	    !try_build_id(&wanted, FIND_IN_TARGET, out) ||
	    (below_root && !try_name(&wanted, FIND_ON_HOST, below_root, out)))
		return 0;
	return try_outside_target(&wanted, out);
}

int debug_file_unpack_mini(const struct elf_file *file, struct elf_file **out)
{
	AUTO_CLEAR(buffer_clear) struct buffer unpacked = {};
	struct elf_section section;

	if (!elf_section_named(file, ".gnu_debugdata", &section))
		return -ENOENT;
	return xz_inflate(&section.bytes, MAX_MINI_DEBUG_INFO, &unpacked)
		       ?: elf_file_open_memory(&unpacked, out);
}
