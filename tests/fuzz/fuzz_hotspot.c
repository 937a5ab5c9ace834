/* The memory of a process that claims to be a JVM: its tables, its layout, a walk and the names. */
#include "answers_walker.h"
#include "fuzz.h"
#include "runtime/hotspot.h"
#include "runtime/hotspot/jvm.h"

/* The low bits of the first byte each leave out one optional field. */
#define CHOICE_NARROW_FIELDS 0x10
#define CHOICE_JAVA_8 0x20
#define CHOICE_STUB_LIST 0x40
#define CHOICE_READ_TABLES 0x80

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
		jvm.structs.fields[i] =
			(struct vm_field){ 8 * i, choices & CHOICE_NARROW_FIELDS ? 4 : 8 };
	for (size_t i = 0; i < ARRAY_SIZE(optional); i++)
		if (choices >> i & 1)
			jvm.structs.fields[optional[i]].width = 0;
	for (size_t i = 0; i < VM_TYPE_COUNT; i++)
		jvm.structs.sizes[i] = 16;
	jvm.version = choices & CHOICE_JAVA_8 ? 8 : 25;
	jvm.stub_list = choices & CHOICE_STUB_LIST;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct memory memory = { answers_read, NULL, ANSWERS_BUDGET };
	struct runtime_description description = {};
	const uint64_t exports[VM_EXPORT_COUNT] = {};

	answers = reader_of(data, size);
	jvm = (struct jvm){ .memory = &memory };
	uint8_t choices = reader_u8(&answers);

	if (choices & CHOICE_READ_TABLES) {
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
