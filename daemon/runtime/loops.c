#include "runtime/loops.h"

#include <string.h>

#include "runtime/branches.h"

#define MOST_CANDIDATES 128
/* Any byte may look like a jump, but chance does not aim this many at one function. */
#define CONVINCING_JUMPS 3

#ifdef ARCH_X86
#define ENTRY_FRAME_SIZE 8
#else
#define ENTRY_FRAME_SIZE 0
#endif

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

static bool jumps_into(struct image *image, struct runtime_range from, struct runtime_range to)
{
	AUTO_CLEAR(branches_clear) struct branches branches = {};
	struct branch branch;

	if (branches_open(&branches, image, from) < 0)
		return false;
	while (branches_next(&branches, &branch))
		if (!branch.is_call && range_holds(to, branch.target) && branch.target != to.start)
			return true;
	return false;
}

/* A function starts with at most its return address on the stack; a split part inherits a frame. */
static bool starts_inside_frame(struct image *image, uint64_t address)
{
	struct image_rows rows = {};
	uint64_t offset;
	bool inside = image_offset_of(image, address, &offset) == 0 &&
		      image_rows(image, offset, offset + 1, &rows) == 0 && rows.count &&
		      rows.items[0].rule.kind != RULE_NONE &&
		      rows.items[0].rule.cfa_offset != ENTRY_FRAME_SIZE;

	free(rows.items);
	return inside;
}

static void add_unnamed_parts(const struct search *search, struct runtime_range function)
{
	AUTO_CLEAR(branches_clear) struct branches branches = {};
	struct runtime_range parts[MOST_CANDIDATES];
	unsigned votes[MOST_CANDIDATES] = {};
	size_t count = 0;
	struct branch branch;

	if (branches_open(&branches, search->image, function) < 0)
		return;
	while (branches_next(&branches, &branch)) {
		size_t i = 0;

		if (branch.is_call || range_holds(function, branch.target))
			continue;
		while (i < count && !range_holds(parts[i], branch.target))
			i++;
		if (i == count && count < MOST_CANDIDATES &&
		    !image_function_bounds(search->image, branch.target, &parts[i].start,
					   &parts[i].end))
			count++;
		if (i < count)
			votes[i]++;
	}
	for (size_t i = 0; i < count; i++)
		if (starts_inside_frame(search->image, parts[i].start) &&
		    (votes[i] >= CONVINCING_JUMPS || jumps_into(search->image, parts[i], function)))
			add_range(search, parts[i].start, parts[i].end);
}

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
