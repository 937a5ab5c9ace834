/* The memory of a process that claims to run .NET: its description, a walk and the names. */
#include "answers.h"
#include "runtime/dotnet.h"
#include "runtime/dotnet/bounds.h"
#include "runtime/dotnet/precompiled.h"

static struct clr clr;

WALK_FUNCTION int walk_push_managed(__u64 tag, __u64 first, __u64 second)
{
	AUTO_CLEAR(frame_names_clear) struct frame_names names = {};

	clr_name_frame(&clr, &(struct managed_frame){ tag, first, second }, &names);
	return STOP_NOT_YET;
}

static int find_nothing(void *context, enum finder_place place, const char *name)
{
	return -ENOENT;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct memory memory = { answers_read, NULL, ANSWERS_BUDGET };
	const struct finder finder = { find_nothing };
	struct runtime_record record = {};

	answers = reader_of(data, size);
	uint8_t choices = reader_u8(&answers);

	clr = (struct clr){ &memory, &finder, .version = 8 + choices % 4, .pdb.fd = -1 };
	/* These two are otherwise reached only with a PDB. */
	if (choices & 0x40)
		bounds_find(&memory, bounds_of_jitted(&memory, 0), clr.version, answers_word());
	if (choices & 0x80)
		precompiled_bounds(&memory, 0,
				   &(struct precompiled_method){ .function = answers_word() });
	if (clr_read_layout(&clr, clr.version > 8, NULL) < 0)
		return 0;
	for (uint64_t tag; (tag = answers_word());)
		walk_push_managed(tag - 1, 0x1000, 0x2000);
	clr.layout.range_map = 1;
	memcpy(record.layout, &clr.layout, sizeof(clr.layout));
	answers_walk_with(&record, dotnet_step);
	clr_forget(&clr);
	return 0;
}
