/*
 * The memory of a process that claims to run .NET: its description, a walk and the names. The input
 * is a byte of choices, perhaps an assembly and its PDB, each after its length, and the answers.
 */
#include "answers_walker.h"
#include "fuzz.h"
#include "runtime/dotnet.h"
#include "runtime/dotnet/bounds.h"
#include "runtime/dotnet/precompiled.h"

#define ASSEMBLY_START 0x100000
#define CHOICE_FILES 0x20
/* These two are otherwise reached only with a PDB. */
#define CHOICE_JITTED_BOUNDS 0x40
#define CHOICE_PRECOMPILED_BOUNDS 0x80

static struct clr clr;

WALK_FUNCTION int walk_push_managed(__u64 tag, __u64 first, __u64 second)
{
	AUTO_CLEAR(frame_names_clear) struct frame_names names = {};

	clr_name_frame(&clr, &(struct managed_frame){ tag, first, second }, &names);
	return STOP_NOT_YET;
}

static int read_memory(void *context, uint64_t address, void *to, size_t size)
{
	struct reader assembly = *(const struct reader *)context;

	if (address - ASSEMBLY_START >= assembly.size)
		return answers_read(NULL, address, to, size);
	reader_seek(&assembly, address - ASSEMBLY_START);
	reader_copy(&assembly, to, size);
	return assembly.failed ? -EFAULT : 0;
}

static int find_pdb(void *context, enum finder_place place, const char *name)
{
	const struct reader *pdb = context;

	return pdb->size ? file_of(pdb->data, pdb->size) : -ENOENT;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct reader assembly = {}, pdb = {};
	struct memory memory = { read_memory, &assembly, ANSWERS_BUDGET };
	const struct finder finder = { find_pdb, &pdb };
	struct runtime_record record = {};

	answers = reader_of(data, size);
	uint8_t choices = reader_u8(&answers);

	clr = (struct clr){ &memory, &finder, .version = 8 + choices % 4,
			    .pdb.view = FILE_VIEW_CLOSED };
	if (choices & CHOICE_FILES) {
		assembly = reader_slice(&answers, reader_u16(&answers));
		pdb = reader_slice(&answers, reader_u16(&answers));
	}
	if (choices & CHOICE_JITTED_BOUNDS)
		bounds_find(&memory, bounds_of_jitted(&memory, 0), clr.version, answers_word());
	if (choices & CHOICE_PRECOMPILED_BOUNDS)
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
