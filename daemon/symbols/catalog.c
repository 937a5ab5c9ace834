#include "symbols/catalog.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "symbols/answer.h"
#include "symbols/kallsyms.h"

/* A point's value is its location + 1, and these. */
#define LOCATION_MASK UINT32_MAX
#define POINT_SETTLED (1ULL << 32) /* asking again would give nothing better */
#define POINT_WANTED (1ULL << 33)

/* Reading the kernel's symbols is dear, so an unknown address is a reason to do it less and less.
 */
#define FIRST_KALLSYMS_PAUSE_NS (5 * SECOND_NS)
#define LONGEST_KALLSYMS_PAUSE_NS (600 * SECOND_NS)

struct catalog {
	struct binaries *binaries;
	struct profile *profile;
	struct intern points; /* code points and kernel addresses, whose top bits differ */
	struct intern managed;
	struct buffer wanted;
	struct kallsyms *kernel;
	uint64_t kernel_read_ns, kernel_pause_ns;
	uint64_t spare_slot; /* stands in when there is no memory */
	struct catalog_counters counters;
};

int catalog_new(struct binaries *binaries, struct catalog **out)
{
	autofree struct catalog *catalog = calloc(1, sizeof(*catalog));

	if (!catalog || profile_new(&catalog->profile) < 0)
		return -ENOMEM;
	catalog->binaries = binaries;
	/* Location 0, which a failed allocation gives. */
	catalog_unnamed_location(catalog, FRAME_NATIVE, "[unknown]");
	*out = TAKE_PTR(catalog);
	return 0;
}

void catalog_free(struct catalog *catalog)
{
	if (!catalog)
		return;
	profile_free(catalog->profile);
	intern_clear(&catalog->points);
	intern_clear(&catalog->managed);
	buffer_clear(&catalog->wanted);
	kallsyms_free(catalog->kernel);
	free(catalog);
}

void catalog_reset(struct catalog *catalog)
{
	struct profile *fresh;

	if (profile_new(&fresh) < 0)
		return;
	profile_free(catalog->profile);
	catalog->profile = fresh;
	catalog_unnamed_location(catalog, FRAME_NATIVE, "[unknown]");
	intern_clear(&catalog->points);
	intern_clear(&catalog->managed);
	catalog->counters.resets++;
}

struct profile *catalog_profile(struct catalog *catalog)
{
	return catalog->profile;
}

static uint64_t *slot_of(struct catalog *catalog, struct intern *table, const void *key,
			 size_t size)
{
	int number = intern_add(table, key, size);

	catalog->spare_slot = 0;
	return number < 0 ? &catalog->spare_slot : intern_value(table, number);
}

static uint64_t *point_slot(struct catalog *catalog, uint64_t point)
{
	return slot_of(catalog, &catalog->points, &point, sizeof(point));
}

uint64_t *catalog_managed_slot(struct catalog *catalog, uint32_t process,
			       const struct managed_frame *frame)
{
	uint64_t key[] = { process, frame->tag, frame->first, frame->second };

	return slot_of(catalog, &catalog->managed, key, sizeof(key));
}

static void label_location(struct profile *profile, struct profile_location *location,
			   const char *label)
{
	location->unnamed = 1;
	location->line_count = 1;
	location->lines[0] =
		(struct profile_line){ .function = profile_add_function(profile, label, "") };
}

uint32_t catalog_unnamed_location(struct catalog *catalog, enum frame_kind kind, const char *label)
{
	struct profile_location location = { .kind = kind };

	label_location(catalog->profile, &location, label);
	return profile_add_location(catalog->profile, &location);
}

void catalog_want(struct catalog *catalog, uint64_t point)
{
	uint64_t *slot = point_slot(catalog, point);

	if (*slot & (POINT_SETTLED | POINT_WANTED))
		return;
	*slot |= POINT_WANTED;
	buffer_add(&catalog->wanted, &point, sizeof(point));
}

static uint32_t add_code_location(struct catalog *catalog, const struct binary *binary,
				  uint32_t mapping, uint64_t offset, struct answered_frame *frame)
{
	frame->location.address = offset;
	frame->location.mapping = mapping;
	if (!frame->location.line_count) {
		char label[NAME_MAX + 32];

		snprintf(label, sizeof(label), "%s+0x%" PRIx64, binary_name(binary),
			 frame->function_start ?: offset);
		label_location(catalog->profile, &frame->location, label);
	}
	return profile_add_location(catalog->profile, &frame->location);
}

static void note_info(struct catalog *catalog, struct binary *binary, const struct reader *answer)
{
	struct image_info info;

	if (answer->size < sizeof(info))
		return;
	memcpy(&info, answer->data + answer->size - sizeof(info), sizeof(info));
	catalog->counters.dwarf_over_budget +=
		info.dwarf_over_budget && !binary->info.dwarf_over_budget;
	memcpy(info.build_id, binary->info.build_id, sizeof(info.build_id));
	binary->info = info;
}

static void resolve_in_file(struct catalog *catalog, struct binary *binary, const uint64_t *points,
			    size_t count)
{
	uint64_t offsets[MAX_FRAMES_PER_REQUEST];
	struct reader answer;

	for (size_t i = 0; i < count; i++)
		offsets[i] = CODE_POINT_OFFSET(points[i]);

	int r = binaries_ask(catalog->binaries, binary, ASK_NAMES, offsets,
			     count * sizeof(*offsets), &answer);
	uint32_t mapping =
		profile_add_mapping(catalog->profile, binary->path, binary->info.build_id);

	if (r < 0)
		answer = reader_of(NULL, 0);
	note_info(catalog, binary, &answer);
	for (size_t i = 0; i < count; i++) {
		struct answered_frame frame;
		bool settled = answer_read_frame(&answer, catalog->profile, &frame) == 0 &&
			       !binary->info.awaits_download;
		uint32_t location = add_code_location(catalog, binary, mapping, offsets[i], &frame);

		*point_slot(catalog, points[i]) = (location + 1) | (settled ? POINT_SETTLED : 0);
	}
}

static int compare_points(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

void catalog_resolve(struct catalog *catalog)
{
	uint64_t *points = (uint64_t *)catalog->wanted.data;
	size_t count = catalog->wanted.size / sizeof(*points);

	if (count)
		qsort(points, count, sizeof(*points), compare_points);
	for (size_t first = 0, end = 0; first < count; first = end) {
		uint32_t id = CODE_POINT_FILE(points[first]);
		struct binary *binary = binaries_find(catalog->binaries, id);

		while (end < count && end - first < MAX_FRAMES_PER_REQUEST &&
		       CODE_POINT_FILE(points[end]) == id)
			end++;
		if (binary)
			resolve_in_file(catalog, binary, points + first, end - first);
	}
	buffer_clear(&catalog->wanted);
}

uint32_t catalog_code_location(struct catalog *catalog, uint64_t point)
{
	uint32_t location = *point_slot(catalog, point) & LOCATION_MASK;

	return location ? location - 1 : 0;
}

static bool read_kernel_symbols(struct catalog *catalog)
{
	bool first = !catalog->kernel_read_ns;

	if (!first && monotonic_ns() - catalog->kernel_read_ns < catalog->kernel_pause_ns)
		return false;
	kallsyms_free(TAKE_PTR(catalog->kernel));

	autoclose int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	int r = fd < 0 ? -errno : kallsyms_read(fd, &catalog->kernel);

	if (r < 0 && first)
		log_warning(
			"kernel frames will have no names: %s",
			r == -EPERM
				? "/proc/kallsyms hides its addresses; set kernel.kptr_restrict to "
				  "1 or less, and give hostprof CAP_SYSLOG"
				: "cannot read /proc/kallsyms");
	catalog->kernel_read_ns = monotonic_ns();
	catalog->kernel_pause_ns = first && r == 0 ? FIRST_KALLSYMS_PAUSE_NS
						   : MIN(catalog->kernel_pause_ns * 4 ?: UINT64_MAX,
							 LONGEST_KALLSYMS_PAUSE_NS);
	return r == 0;
}

uint32_t catalog_kernel_location(struct catalog *catalog, uint64_t address)
{
	uint64_t *slot = point_slot(catalog, address);
	struct kernel_symbol symbol;

	if (*slot)
		return *slot - 1;
	if (!(catalog->kernel && kallsyms_find(catalog->kernel, address, &symbol)) &&
	    !(read_kernel_symbols(catalog) && kallsyms_find(catalog->kernel, address, &symbol)))
		return catalog_unnamed_location(catalog, FRAME_KERNEL, "[kernel]");

	struct profile_location location = { .kind = FRAME_KERNEL, .line_count = 1 };

	location.mapping = profile_add_mapping(
		catalog->profile, symbol.module[0] ? symbol.module : "[kernel.kallsyms]", "");
	location.lines[0].function = profile_add_function(catalog->profile, symbol.name, "");

	uint32_t number = profile_add_location(catalog->profile, &location);

	/* A module's addresses may come to mean something else. */
	if (!symbol.module[0])
		*slot = number + 1;
	return number;
}

size_t catalog_memory(const struct catalog *catalog)
{
	return profile_memory(catalog->profile) + intern_memory(&catalog->points) +
	       intern_memory(&catalog->managed);
}

const struct catalog_counters *catalog_counters(const struct catalog *catalog)
{
	return &catalog->counters;
}
