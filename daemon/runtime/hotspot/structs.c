#include "runtime/hotspot/structs.h"

#include <errno.h>

#include "base/array.h"
#include "base/text.h"

#define MAX_TABLE_ENTRIES 4096
#define MAX_NAME 64

enum vm_export {
	FIELDS,
	FIELD_STRIDE,
	FIELD_CLASS,
	FIELD_NAME,
	FIELD_TYPE,
	FIELD_IS_STATIC,
	FIELD_OFFSET,
	FIELD_ADDRESS,
	TYPES,
	TYPE_STRIDE,
	TYPE_NAME,
	TYPE_SIZE,
};

const char *const vm_export_names[VM_EXPORT_COUNT] = {
	[FIELDS] = "gHotSpotVMStructs",
	[FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[FIELD_CLASS] = "gHotSpotVMStructEntryTypeNameOffset",
	[FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
	[FIELD_TYPE] = "gHotSpotVMStructEntryTypeStringOffset",
	[FIELD_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
	[FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
	[FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
	[TYPES] = "gHotSpotVMTypes",
	[TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
	[TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

/* A field that was renamed or moved has a row for each spelling. */
static const struct wanted_field {
	enum vm_field_id id;
	const char *class, *name;
	bool optional;
} wanted_fields[] = {
	{ VM_BLOB_NAME, "CodeBlob", "_name" },
	{ VM_BLOB_HEADER_SIZE, "CodeBlob", "_header_size" },
	{ VM_BLOB_FRAME_SIZE, "CodeBlob", "_frame_size" },
	{ VM_BLOB_FRAME_COMPLETE, "CodeBlob", "_frame_complete_offset" },
	{ VM_BLOB_CODE, "CodeBlob", "_code_offset" },
	{ VM_BLOB_CODE, "CodeBlob", "_code_begin" },
	{ VM_BLOB_DATA, "CodeBlob", "_data_offset" },
	{ VM_BLOB_MUTABLE_DATA, "CodeBlob", "_mutable_data", true },
	{ VM_BLOB_RELOCATION_SIZE, "CodeBlob", "_relocation_size", true },
	{ VM_NMETHOD_METHOD, "nmethod", "_method" },
	{ VM_NMETHOD_METHOD, "CompiledMethod", "_method" },
	{ VM_NMETHOD_COMPILE_ID, "nmethod", "_compile_id" },
	{ VM_NMETHOD_STUBS, "nmethod", "_stub_offset" },
	{ VM_NMETHOD_ORIGINAL_PC, "nmethod", "_orig_pc_offset" },
	{ VM_NMETHOD_METADATA, "nmethod", "_metadata_offset", true },
	{ VM_NMETHOD_SCOPES, "nmethod", "_scopes_data_offset" },
	{ VM_NMETHOD_SCOPES, "CompiledMethod", "_scopes_data_begin" },
	{ VM_NMETHOD_POSITIONS, "nmethod", "_scopes_pcs_offset" },
	{ VM_NMETHOD_DEPENDENCIES, "nmethod", "_dependencies_offset", true },
	{ VM_NMETHOD_IMMUTABLE_DATA, "nmethod", "_immutable_data", true },
	{ VM_POSITION_PC, "PcDesc", "_pc_offset" },
	{ VM_POSITION_SCOPE, "PcDesc", "_scope_decode_offset" },
	{ VM_METHOD_CONST, "Method", "_constMethod" },
	{ VM_CONST_METHOD_POOL, "ConstMethod", "_constants" },
	{ VM_CONST_METHOD_FLAGS, "ConstMethod", "_flags" },
	{ VM_CONST_METHOD_FLAGS, "ConstMethod", "_flags._flags" },
	{ VM_CONST_METHOD_WORDS, "ConstMethod", "_constMethod_size" },
	{ VM_CONST_METHOD_CODE_SIZE, "ConstMethod", "_code_size" },
	{ VM_CONST_METHOD_NAME, "ConstMethod", "_name_index" },
	{ VM_POOL_HOLDER, "ConstantPool", "_pool_holder" },
	{ VM_POOL_SOURCE_FILE, "ConstantPool", "_source_file_name_index", true },
	{ VM_CLASS_NAME, "Klass", "_name" },
	{ VM_CLASS_SOURCE_FILE, "InstanceKlass", "_source_file_name_index", true },
	{ VM_SYMBOL_LENGTH, "Symbol", "_length" },
	{ VM_SYMBOL_BODY, "Symbol", "_body" },
	{ VM_SYMBOL_HASH, "Symbol", "_identity_hash" },
	{ VM_SYMBOL_HASH, "Symbol", "_hash_and_refcount" },
	{ VM_CACHE_HEAP, "CodeCache", "_heap", true },
	{ VM_CACHE_HEAPS, "CodeCache", "_heaps", true },
	{ VM_ARRAY_LENGTH, "GrowableArrayBase", "_len" },
	{ VM_ARRAY_LENGTH, "GenericGrowableArray", "_len" },
	{ VM_ARRAY_DATA, "GrowableArray<int>", "_data" },
	{ VM_HEAP_MEMORY, "CodeHeap", "_memory" },
	{ VM_HEAP_SEGMENT_MAP, "CodeHeap", "_segmap" },
	{ VM_HEAP_SEGMENT_SHIFT, "CodeHeap", "_log2_segment_size" },
	{ VM_BLOCK_USED, "HeapBlock::Header", "_used" },
	{ VM_SPACE_START, "VirtualSpace", "_low_boundary" },
	{ VM_SPACE_END, "VirtualSpace", "_high_boundary" },
	{ VM_INTERPRETER, "AbstractInterpreter", "_code" },
	{ VM_QUEUE_BUFFER, "StubQueue", "_stub_buffer" },
	{ VM_QUEUE_END, "StubQueue", "_queue_end" },
	{ VM_CODELET_SIZE, "InterpreterCodelet", "_size" },
	{ VM_CODELET_DESCRIPTION, "InterpreterCodelet", "_description" },
	{ VM_CALL_STUB_RETURN, "StubRoutines", "_call_stub_return_address" },
	{ VM_MAJOR_VERSION, "Abstract_VM_Version", "_vm_major_version" },
	{ VM_RELEASE, "Abstract_VM_Version", "_s_vm_release" },
};

static const char *const wanted_types[VM_TYPE_COUNT] = {
	[VM_TYPE_BLOCK] = "HeapBlock",   [VM_TYPE_NMETHOD] = "nmethod",
	[VM_TYPE_POSITION] = "PcDesc",   [VM_TYPE_CONST_METHOD] = "ConstMethod",
	[VM_TYPE_POOL] = "ConstantPool",
};

static uint8_t width_of(const char *type)
{
	if (strchr(type, '*') || strstr(type, "address"))
		return 8;
	if (strstr(type, "u2") || strstr(type, "16_t") || strstr(type, "short"))
		return 2;
	return strstr(type, "bool") ? 1 : 4;
}

static void read_name(struct memory *memory, uint64_t slot, char name[MAX_NAME])
{
	uint64_t address = memory_u64(memory, slot);

	name[0] = 0;
	if (address)
		memory_read_text(memory, address, name, MAX_NAME);
}

static void read_field(struct memory *memory, const uint64_t *table, uint64_t entry,
		       const char *class, struct vm_structs *structs)
{
	char name[MAX_NAME] = "", type[MAX_NAME];

	for (size_t i = 0; i < ARRAY_SIZE(wanted_fields); i++) {
		const struct wanted_field *wanted = &wanted_fields[i];
		struct vm_field *field = &structs->fields[wanted->id];

		if (!text_equal(wanted->class, class))
			continue;
		if (!name[0])
			read_name(memory, entry + table[FIELD_NAME], name);
		if (!text_equal(wanted->name, name))
			continue;
		bool is_static = memory_u32(memory, entry + table[FIELD_IS_STATIC]);

		read_name(memory, entry + table[FIELD_TYPE], type);
		field->offset =
			memory_u64(memory, entry + table[is_static ? FIELD_ADDRESS : FIELD_OFFSET]);
		field->width = width_of(type);
	}
}

static void read_tables(struct memory *memory, const uint64_t *exports, struct vm_structs *structs)
{
	uint64_t table[VM_EXPORT_COUNT];
	char name[MAX_NAME];

	*structs = (struct vm_structs){};
	for (size_t i = 0; i < VM_EXPORT_COUNT; i++)
		table[i] = memory_u64(memory, exports[i]);
	for (uint64_t i = 0; table[FIELD_STRIDE] && i < MAX_TABLE_ENTRIES; i++) {
		uint64_t entry = table[FIELDS] + i * table[FIELD_STRIDE];

		read_name(memory, entry + table[FIELD_CLASS], name);
		if (!name[0])
			break;
		read_field(memory, table, entry, name, structs);
	}
	for (uint64_t i = 0; table[TYPE_STRIDE] && i < MAX_TABLE_ENTRIES; i++) {
		uint64_t entry = table[TYPES] + i * table[TYPE_STRIDE];

		read_name(memory, entry + table[TYPE_NAME], name);
		if (!name[0])
			break;
		for (size_t type = 0; type < VM_TYPE_COUNT; type++)
			if (text_equal(wanted_types[type], name))
				structs->sizes[type] = memory_u16(memory, entry + table[TYPE_SIZE]);
	}
}

static int check_complete(const struct vm_structs *structs, struct problem *problem)
{
	for (size_t i = 0; i < ARRAY_SIZE(wanted_fields); i++) {
		const struct wanted_field *wanted = &wanted_fields[i];

		if (!wanted->optional && !structs->fields[wanted->id].width)
			return problem_set(problem, -ENOTSUP,
					   "this JVM does not describe %s::%s, so it is no known "
					   "version of HotSpot",
					   wanted->class, wanted->name);
	}
	for (size_t type = 0; type < VM_TYPE_COUNT; type++)
		if (!structs->sizes[type])
			return problem_set(problem, -ENOTSUP,
					   "this JVM does not describe %s, so it is no known "
					   "version of HotSpot",
					   wanted_types[type]);
	return 0;
}

int vm_structs_read(struct memory *memory, const uint64_t exports[VM_EXPORT_COUNT],
		    struct vm_structs *structs, struct problem *problem)
{
	read_tables(memory, exports, structs);
	if (!memory_u64(memory, structs->fields[VM_INTERPRETER].offset))
		return problem_set(problem, -EAGAIN, "the JVM has not started yet");
	if (check_complete(structs, NULL) == 0)
		return 0;
	/* The library's constructors fill the tables, and may have overtaken the first reading. */
	read_tables(memory, exports, structs);
	return check_complete(structs, problem);
}
