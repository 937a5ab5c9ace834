#include "symbols/lexicon.h"

#include <inttypes.h>
#include <limits.h>

#include "base/array.h"
#include "base/units.h"
#include "symbols/answer.h"
#include "symbols/kernel_names.h"

/* A point's value is its location + 1, and these. */
#define LOCATION_MASK UINT32_MAX
#define POINT_SETTLED (1ULL << 32) /* asking again would give nothing better */
#define POINT_WANTED (1ULL << 33)

/* Below this size it is not worth cleaning. */
#define SMALL_BYTES MIB

struct lexicon {
	struct binaries *binaries;
	struct profile *profile;
	struct wordmap points; /* code points and kernel addresses, whose top bits differ */
	/* Kernel addresses that may come to mean something else, kept for one round of naming. */
	struct wordmap passing;
	struct intern managed;
	struct buffer wanted;
	struct kernel_names kernel;
	uint64_t spare_slot; /* stands in when there is no memory */
	size_t judged_bytes; /* its size when it was last looked through for stale names */
	struct lexicon_counters counters;
};

int lexicon_new(struct binaries *binaries, struct kernel_tables *tables, struct lexicon **out)
{
	autofree struct lexicon *lexicon = calloc(1, sizeof(*lexicon));

	if (!lexicon || profile_new(&lexicon->profile) < 0)
		return -ENOMEM;
	lexicon->binaries = binaries;
	lexicon->kernel.tables = tables;
	/* Location 0, which a failed allocation gives. */
	lexicon_unnamed_location(lexicon, FRAME_NATIVE, "[unknown]");
	*out = TAKE_PTR(lexicon);
	return 0;
}

void lexicon_free(struct lexicon *lexicon)
{
	if (!lexicon)
		return;
	profile_free(lexicon->profile);
	wordmap_clear(&lexicon->points);
	wordmap_clear(&lexicon->passing);
	intern_clear(&lexicon->managed);
	buffer_clear(&lexicon->wanted);
	kernel_names_clear(&lexicon->kernel);
	free(lexicon);
}

void lexicon_reset(struct lexicon *lexicon)
{
	struct profile *fresh;

	if (profile_new(&fresh) < 0)
		return;
	profile_free(lexicon->profile);
	lexicon->profile = fresh;
	lexicon_unnamed_location(lexicon, FRAME_NATIVE, "[unknown]");
	wordmap_clear(&lexicon->points);
	wordmap_clear(&lexicon->passing);
	intern_clear(&lexicon->managed);
	lexicon->judged_bytes = 0;
	lexicon->counters.resets++;
}

struct profile *lexicon_profile(struct lexicon *lexicon)
{
	return lexicon->profile;
}

static uint64_t *or_spare(struct lexicon *lexicon, uint64_t *slot)
{
	lexicon->spare_slot = 0;
	return slot ?: &lexicon->spare_slot;
}

static uint64_t *point_slot(struct lexicon *lexicon, uint64_t point)
{
	return or_spare(lexicon, point ? wordmap_slot(&lexicon->points, point) : NULL);
}

uint64_t *lexicon_managed_slot(struct lexicon *lexicon, uint32_t process,
			       const struct managed_frame *frame)
{
	uint64_t key[] = { process, frame->tag, frame->first, frame->second };
	int number = intern_add(&lexicon->managed, key, sizeof(key));

	return or_spare(lexicon, number < 0 ? NULL : intern_value(&lexicon->managed, number));
}

static void label_location(struct profile *profile, struct profile_location *location,
			   const char *label)
{
	location->unnamed = 1;
	location->line_count = 1;
	location->lines[0] =
		(struct profile_line){ .function = profile_add_function(profile, label, "") };
}

uint32_t lexicon_unnamed_location(struct lexicon *lexicon, enum frame_kind kind, const char *label)
{
	struct profile_location location = { .kind = kind };

	label_location(lexicon->profile, &location, label);
	return profile_add_location(lexicon->profile, &location);
}

void lexicon_want(struct lexicon *lexicon, uint64_t point)
{
	uint64_t *slot = point_slot(lexicon, point);

	if (*slot & (POINT_SETTLED | POINT_WANTED))
		return;
	*slot |= POINT_WANTED;
	buffer_add(&lexicon->wanted, &point, sizeof(point));
}

static uint32_t add_code_location(struct lexicon *lexicon, const struct binary *binary,
				  uint32_t mapping, uint64_t offset, struct answered_frame *frame)
{
	frame->location.address = offset;
	frame->location.mapping = mapping;
	if (!frame->location.line_count) {
		char label[NAME_MAX + 32];

		snprintf(label, sizeof(label), "%s+0x%" PRIx64, binary_name(binary),
			 frame->function_start ?: offset);
		label_location(lexicon->profile, &frame->location, label);
	}
	return profile_add_location(lexicon->profile, &frame->location);
}

static void note_info(struct lexicon *lexicon, struct binary *binary, const struct reader *answer)
{
	struct image_info info;

	if (answer->size < sizeof(info))
		return;
	memcpy(&info, answer->data + answer->size - sizeof(info), sizeof(info));
	lexicon->counters.dwarf_over_budget +=
		info.dwarf_over_budget && !binary->info.dwarf_over_budget;
	memcpy(info.build_id, binary->info.build_id, sizeof(info.build_id));
	binary->info = info;
}

static void resolve_in_file(struct lexicon *lexicon, struct binary *binary, const uint64_t *points,
			    size_t count)
{
	uint64_t offsets[MAX_FRAMES_PER_REQUEST];
	struct reader answer;

	for (size_t i = 0; i < count; i++)
		offsets[i] = CODE_POINT_OFFSET(points[i]);

	int r = binaries_ask(lexicon->binaries, binary, ASK_NAMES, offsets,
			     count * sizeof(*offsets), &answer);
	uint32_t mapping =
		profile_add_mapping(lexicon->profile, binary->path, binary->info.build_id);

	if (r < 0)
		answer = reader_of(NULL, 0);
	note_info(lexicon, binary, &answer);
	for (size_t i = 0; i < count; i++) {
		struct answered_frame frame;
		bool settled = answer_read_frame(&answer, lexicon->profile, &frame) == 0 &&
			       !binary->info.awaits_download;
		uint32_t location = add_code_location(lexicon, binary, mapping, offsets[i], &frame);

		*point_slot(lexicon, points[i]) = (location + 1) | (settled ? POINT_SETTLED : 0);
	}
}

static int compare_points(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

void lexicon_resolve(struct lexicon *lexicon)
{
	uint64_t *points = (uint64_t *)lexicon->wanted.data;
	size_t count = lexicon->wanted.size / sizeof(*points);

	if (count)
		qsort(points, count, sizeof(*points), compare_points);
	for (size_t first = 0, end = 0; first < count; first = end) {
		uint32_t id = CODE_POINT_FILE(points[first]);
		struct binary *binary = binaries_find(lexicon->binaries, id);

		while (end < count && end - first < MAX_FRAMES_PER_REQUEST &&
		       CODE_POINT_FILE(points[end]) == id)
			end++;
		if (binary)
			resolve_in_file(lexicon, binary, points + first, end - first);
	}
	buffer_clear(&lexicon->wanted);
	wordmap_clear(&lexicon->passing);
}

uint32_t lexicon_code_location(struct lexicon *lexicon, uint64_t point)
{
	uint32_t location = *point_slot(lexicon, point) & LOCATION_MASK;

	return location ? location - 1 : 0;
}

static uint32_t add_kernel_location(struct profile *profile, const struct kernel_symbol *symbol)
{
	struct profile_location location = { .kind = FRAME_KERNEL, .line_count = 1 };

	location.mapping = profile_add_mapping(
		profile, symbol->module[0] ? symbol->module : "[kernel.kallsyms]", "");
	location.lines[0].function = profile_add_function(profile, symbol->name, "");
	return profile_add_location(profile, &location);
}

uint32_t lexicon_kernel_location(struct lexicon *lexicon, uint64_t address)
{
	uint64_t *lasting = point_slot(lexicon, address);
	struct kernel_symbol symbol;

	if (*lasting)
		return *lasting - 1;
	uint64_t *passing = or_spare(lexicon, wordmap_slot(&lexicon->passing, address ?: 1));

	if (*passing)
		return *passing - 1;

	bool found = kernel_names_find(&lexicon->kernel, address, &symbol);
	uint32_t location = found ? add_kernel_location(lexicon->profile, &symbol)
				  : lexicon_unnamed_location(lexicon, FRAME_KERNEL, "[kernel]");

	*(found && !symbol.module[0] ? lasting : passing) = location + 1;
	return location;
}

size_t lexicon_memory(const struct lexicon *lexicon)
{
	return profile_memory(lexicon->profile) + wordmap_memory(&lexicon->points) +
	       intern_memory(&lexicon->managed);
}

bool lexicon_has_grown(const struct lexicon *lexicon)
{
	return lexicon_memory(lexicon) > MAX(SMALL_BYTES, lexicon->judged_bytes / 4 * 5);
}

bool lexicon_is_mostly_stale(struct lexicon *lexicon, struct wordmap *living)
{
	size_t stale = 0;

	lexicon->judged_bytes = lexicon_memory(lexicon);
	for (size_t i = 0; i < lexicon->points.capacity; i++) {
		uint64_t point = lexicon->points.entries[i].key;

		/* Kernel addresses are negative. */
		if ((int64_t)point > 0) {
			const struct binary *file =
				binaries_find(lexicon->binaries, CODE_POINT_FILE(point));

			stale += !file || file->path_fd < 0;
		}
	}
	for (size_t i = 0; i < lexicon->managed.count; i++) {
		const uint64_t *process = intern_get(&lexicon->managed, i, NULL);

		stale += !*or_spare(lexicon, wordmap_slot(living, *process));
	}
	return stale > (lexicon->points.count + lexicon->managed.count) / 2;
}

const struct lexicon_counters *lexicon_counters(const struct lexicon *lexicon)
{
	return &lexicon->counters;
}
