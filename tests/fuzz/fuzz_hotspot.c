/* The memory of a process that claims to be a JVM: its tables, its layout, a walk and the names. */
#include "answers.h"
#include "runtime/hotspot.h"
#include "runtime/hotspot/jvm.h"

static struct jvm jvm;

WALK_FUNCTION int walk_push_managed(__u64 tag, __u64 first, __u64 second)
{
	AUTO_CLEAR(frame_names_clear) struct frame_names names = {};

	jvm_name_frame(&jvm, &(struct managed_frame){ tag, first, second }, &names);
	return STOP_NOT_YET;
}

/* No mutation would spell all the fields' names, so the rest runs on tables that are made up. */
static void make_up_tables(uint8_t choices)
{
	static const enum vm_field_id optional[] = {
		VM_BLOB_MUTABLE_DATA,
		VM_NMETHOD_IMMUTABLE_DATA,
		VM_POOL_SOURCE_FILE,
		VM_CACHE_HEAPS,
	};

	for (size_t i = 0; i < VM_FIELD_COUNT; i++)
		jvm.structs.fields[i] = (struct vm_field){ 8 * i, choices & 0x10 ? 4 : 8 };
	for (size_t i = 0; i < ARRAY_SIZE(optional); i++)
		if (choices >> i & 1)
			jvm.structs.fields[optional[i]].width = 0;
	for (size_t i = 0; i < VM_TYPE_COUNT; i++)
		jvm.structs.sizes[i] = 16;
	jvm.version = choices & 0x20 ? 8 : 25;
	jvm.stub_list = choices & 0x40;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct memory memory = { answers_read, NULL, ANSWERS_BUDGET };
	struct runtime_description description = {};
	const uint64_t exports[VM_EXPORT_COUNT] = {};

	answers = reader_of(data, size);
	jvm = (struct jvm){ .memory = &memory };
	uint8_t choices = reader_u8(&answers);

	if (choices & 0x80) {
		vm_structs_read(&memory, exports, &jvm.structs, NULL);
		return 0;
	}
	make_up_tables(choices);
	for (uint64_t tag; (tag = answers_word());)
		walk_push_managed(tag - 1, 0x1000, 0);
	if (jvm_describe(&jvm, &description, NULL) == 0)
		answers_walk_with(&description.record, hotspot_step);
	return 0;
}
