#include "runtime/loops.h"

#include <string.h>

#define LARGEST_FUNCTION (1024 * 1024UL)
#define MOST_CANDIDATES 128
/* Any byte may look like a jump, but chance does not aim this many at one function. */
#define CONVINCING_JUMPS 3

struct search {
	struct runtime_description *description;
	struct image *image;
};

static int add_range(const struct search *search, uint64_t start, uint64_t end)
{
	struct runtime_description *description = search->description;
	uint64_t offset;

	if (end <= start || image_offset_of(search->image, start, &offset) < 0)
		return -ENOENT;
	for (uint32_t i = 0; i < description->loop_count; i++)
		if (description->loops[i].start == offset)
			return 0;
	if (description->loop_count == RUNTIME_MAX_LOOP_RANGES)
		return -E2BIG;
	description->loops[description->loop_count++] =
		(struct runtime_range){ offset, offset + (end - start) };
	return 0;
}

static void add_named_part(void *context, const struct image_symbol *symbol)
{
	/* NAME.part and NAME.isra are functions of their own, with frames of their own. */
	if (strstr(symbol->name, ".cold") || strstr(symbol->name, ".warm"))
		add_range(context, symbol->address, symbol->address + symbol->size);
}

#ifdef ARCH_X86
struct jumps {
	uint8_t *code;
	struct runtime_range function;
	size_t position;
};

static void jumps_clear(struct jumps *jumps)
{
	free(jumps->code);
}

static int jumps_open(struct jumps *jumps, struct image *image, struct runtime_range function)
{
	size_t size = function.end - function.start;

	if (size > LARGEST_FUNCTION)
		return -E2BIG;
	*jumps = (struct jumps){ .code = malloc(size + 1), .function = function };
	return jumps->code ? image_read(image, function.start, jumps->code, size) : -ENOMEM;
}

/* The next target of what looks like a jump with a 32-bit distance. */
static bool jumps_next(struct jumps *jumps, uint64_t *target)
{
	const uint8_t *code = jumps->code;

	while (jumps->position + 5 <= jumps->function.end - jumps->function.start) {
		size_t at = jumps->position++;
		int32_t distance;

		if (code[at] != 0xe9 && !(at && code[at - 1] == 0x0f && code[at] >> 4 == 8))
			continue;
		memcpy(&distance, code + at + 1, sizeof(distance));
		*target = jumps->function.start + at + 5 + distance;
		return true;
	}
	return false;
}

static bool holds(struct runtime_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

static bool jumps_into(struct image *image, struct runtime_range from, struct runtime_range to)
{
	AUTO_CLEAR(jumps_clear) struct jumps jumps = {};
	uint64_t target;

	if (jumps_open(&jumps, image, from) < 0)
		return false;
	while (jumps_next(&jumps, &target))
		if (holds(to, target) && target != to.start)
			return true;
	return false;
}

/* A function starts with only its return address on the stack; a split part inherits a frame. */
static bool starts_inside_frame(struct image *image, uint64_t address)
{
	struct image_rows rows = {};
	uint64_t offset;
	bool inside = image_offset_of(image, address, &offset) == 0 &&
		      image_rows(image, offset, offset + 1, &rows) == 0 && rows.count &&
		      rows.items[0].rule.kind != RULE_NONE && rows.items[0].rule.cfa_offset != 8;

	free(rows.items);
	return inside;
}

static void add_unnamed_parts(const struct search *search, struct runtime_range function)
{
	AUTO_CLEAR(jumps_clear) struct jumps jumps = {};
	struct runtime_range parts[MOST_CANDIDATES];
	unsigned votes[MOST_CANDIDATES] = {};
	size_t count = 0;
	uint64_t target;

	if (jumps_open(&jumps, search->image, function) < 0)
		return;
	while (jumps_next(&jumps, &target)) {
		size_t i = 0;

		if (holds(function, target))
			continue;
		while (i < count && !holds(parts[i], target))
			i++;
		if (i == count && count < MOST_CANDIDATES &&
		    !image_function_bounds(search->image, target, &parts[i].start, &parts[i].end))
			count++;
		if (i < count)
			votes[i]++;
	}
	for (size_t i = 0; i < count; i++)
		if (starts_inside_frame(search->image, parts[i].start) &&
		    (votes[i] >= CONVINCING_JUMPS || jumps_into(search->image, parts[i], function)))
			add_range(search, parts[i].start, parts[i].end);
}
#else
/* Compilers split functions on x86 only, unless they are told to. */
static void add_unnamed_parts(const struct search *search, struct runtime_range function)
{
}
#endif

int loops_add_function(struct runtime_description *description, struct image *image,
		       const char *name, uint64_t address)
{
	struct search search = { description, image };
	struct runtime_range function;
	char prefix[128];
	uint32_t count;
	int r = image_function_bounds(image, address, &function.start, &function.end);

	if (r < 0)
		return r;
	r = add_range(&search, function.start, function.end);
	if (r < 0)
		return r;
	count = description->loop_count;
	snprintf(prefix, sizeof(prefix), "%s.", name);
	image_visit_symbols(image, prefix, add_named_part, &search);
	if (description->loop_count == count)
		add_unnamed_parts(&search, function);
	return 0;
}
