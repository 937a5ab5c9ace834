/* Tells the walker where one JVM keeps its code, and how its structures are laid out. */
#include "base/array.h"
#include "base/reader.h"
#include "base/text.h"
#include "runtime/hotspot/jvm.h"

#define MAX_CODELETS 1024
#define MAX_ENTRY_BYTES 1024 /* a method's frame is built within these */
#define LEAST_CODELETS 240   /* a finished interpreter has one for each bytecode, and more */
/* The record at the base of a virtual thread, whose size Java 21 does not describe. */
#define LEAST_CONTINUATION_ENTRY 56

static int read_heaps(const struct jvm *jvm, struct runtime_record *record,
		      struct hotspot_layout *layout, struct problem *problem)
{
	uint64_t list = jvm_offset(jvm, VM_CACHE_HEAP), count = 1;

	if (jvm_has(jvm, VM_CACHE_HEAPS)) {
		uint64_t array = jvm_read(jvm, 0, VM_CACHE_HEAPS);

		list = jvm_read(jvm, array, VM_ARRAY_DATA);
		count = jvm_read(jvm, array, VM_ARRAY_LENGTH);
	}
	if (count < 1 || count > HOTSPOT_MAX_HEAPS)
		return problem_set(problem, -ENOTSUP,
				   "the JVM has %lu code heaps; 1 to %d are supported", count,
				   HOTSPOT_MAX_HEAPS);
	record->code_start = UINT64_MAX;
	for (uint64_t i = 0; i < count; i++) {
		uint64_t address = memory_u64(jvm->memory, list + 8 * i);
		uint64_t space = address + jvm_offset(jvm, VM_HEAP_MEMORY);
		struct hotspot_heap *heap = &layout->heaps[i];

		heap->start = jvm_read(jvm, space, VM_SPACE_START);
		heap->end = jvm_read(jvm, space, VM_SPACE_END);
		heap->segment_map = jvm_read(jvm, address + jvm_offset(jvm, VM_HEAP_SEGMENT_MAP),
					     VM_SPACE_START);
		layout->segment_shift = jvm_read(jvm, address, VM_HEAP_SEGMENT_SHIFT);
		if (heap->start >= heap->end || !heap->segment_map)
			return problem_set(problem, -EBADMSG,
					   "the JVM's code cache makes no sense");
		record->code_start = MIN(record->code_start, heap->start);
		record->code_end = MAX(record->code_end, heap->end);
	}
	return 0;
}

/* Finds where a method's entry builds its frame. Some, such as that of Math.sin, have none. */
static bool find_stages(const uint8_t *code, size_t size, struct hotspot_entry *entry,
			struct hotspot_layout *layout)
{
#ifdef ARCH_X86
	/* push rax; push rbp; mov rbp, rsp; push r13 */
	static const uint8_t link[] = { 0x50, 0x55, 0x48, 0x8b, 0xec, 0x41, 0x55 };
	const uint8_t *found = memmem(code, size, link, sizeof(link));

	if (!found)
		return false;
	entry->built = entry->start + (found - code) + sizeof(link);
	entry->linked = entry->built - 2;
	layout->sender_sp_register = 13;
	return true;
#else
	struct reader reader = reader_of(code, size);

	while (reader_left(&reader)) {
		uint32_t instruction = reader_u32(&reader);

		if (!entry->linked && (instruction & 0xffc003ff) == 0x910003fd) /* add x29, sp, N */
			entry->linked = entry->start + reader.position;
		if (entry->linked &&
		    (instruction & 0xffc003ff) == 0xa90003ff) { /* stp xzr, xN, [sp] */
			entry->built = entry->start + reader.position;
			layout->sender_sp_register = instruction >> 10 & 31;
			return true;
		}
	}
	return false;
#endif
}

/* Gives the number of the interpreter's pieces. */
static unsigned read_interpreter(const struct jvm *jvm, struct hotspot_layout *layout)
{
	uint64_t queue = jvm_read(jvm, 0, VM_INTERPRETER);
	uint64_t start = jvm_read(jvm, queue, VM_QUEUE_BUFFER);
	uint64_t end = jvm_read(jvm, queue, VM_QUEUE_END);
	unsigned count = 0, entries = 0;

	layout->interpreter_start = start;
	layout->interpreter_end = start + end;
	for (uint64_t offset = 0, size = 1; size && offset < end && count < MAX_CODELETS;
	     offset += size, count++) {
		struct hotspot_entry entry = { .start = offset };
		uint8_t code[MAX_ENTRY_BYTES];
		char description[32];

		size = jvm_read(jvm, start + offset, VM_CODELET_SIZE);
		memory_read_text(jvm->memory, jvm_read(jvm, start + offset, VM_CODELET_DESCRIPTION),
				 description, sizeof(description));
		if (entries == HOTSPOT_MAX_ENTRIES ||
		    !text_after(description, "method entry point"))
			continue;
		memory_read(jvm->memory, start + offset, code, MIN(size, sizeof(code)));
		if (find_stages(code, MIN(size, sizeof(code)), &entry, layout))
			layout->entries[entries++] = entry;
	}
	return count;
}

/* The one thing that the JVM's tables leave out. Java 9 added slots above it. */
static uint16_t bytecode_slot(unsigned version)
{
#ifdef ARCH_X86
	return version == 8 ? 7 : 8;
#else
	return version == 8 ? 7 : 9;
#endif
}

static struct hotspot_layout fixed_layout(const struct jvm *jvm)
{
	const uint16_t *sizes = jvm->structs.sizes;

	return (struct hotspot_layout){
		.vm_start = jvm->code_start,
		.vm_end = jvm->code_end,
		.call_stub_return = jvm_read(jvm, 0, VM_CALL_STUB_RETURN),
		.bytecode_slot = bytecode_slot(jvm->version),
		.code_is_pointer = jvm->structs.fields[VM_BLOB_CODE].width == 8,
		.block_size = sizes[VM_TYPE_BLOCK],
		.nmethod_size = sizes[VM_TYPE_NMETHOD],
		.const_method_size = sizes[VM_TYPE_CONST_METHOD],
		.pool_size = sizes[VM_TYPE_POOL],
		.continuation_entry_size = jvm->version >= 19 ? LEAST_CONTINUATION_ENTRY : 0,
		.blob_name = jvm_offset(jvm, VM_BLOB_NAME),
		.blob_header_size = jvm_offset(jvm, VM_BLOB_HEADER_SIZE),
		.blob_frame_size = jvm_offset(jvm, VM_BLOB_FRAME_SIZE),
		.blob_frame_complete = jvm_offset(jvm, VM_BLOB_FRAME_COMPLETE),
		.blob_code = jvm_offset(jvm, VM_BLOB_CODE),
		.nmethod_compile_id = jvm_offset(jvm, VM_NMETHOD_COMPILE_ID),
		.nmethod_stubs = jvm_offset(jvm, VM_NMETHOD_STUBS),
		.nmethod_original_pc = jvm_offset(jvm, VM_NMETHOD_ORIGINAL_PC),
		.method_const = jvm_offset(jvm, VM_METHOD_CONST),
		.const_method_pool = jvm_offset(jvm, VM_CONST_METHOD_POOL),
		.const_method_code_size = jvm_offset(jvm, VM_CONST_METHOD_CODE_SIZE),
		.const_method_name = jvm_offset(jvm, VM_CONST_METHOD_NAME),
		.pool_holder = jvm_offset(jvm, VM_POOL_HOLDER),
		.class_name = jvm_offset(jvm, VM_CLASS_NAME),
		.symbol_hash = jvm_symbol_hash_offset(jvm),
	};
}

int jvm_describe(struct jvm *jvm, struct runtime_description *description, struct problem *problem)
{
	struct hotspot_layout layout = fixed_layout(jvm);
	int r = read_heaps(jvm, &description->record, &layout, problem);
	char release[40];

	if (r < 0)
		return r;
	unsigned codelets = read_interpreter(jvm, &layout);
	uint64_t size = layout.interpreter_end - layout.interpreter_start;

	/* Nothing announces that the interpreter is finished, so it is watched until it rests. */
	description->provisional = codelets < LEAST_CODELETS || size != jvm->interpreter_size;
	jvm->interpreter_size = size;
	memcpy(description->record.layout, &layout, sizeof(layout));
	memory_read_text(jvm->memory, jvm_read(jvm, 0, VM_RELEASE), release, sizeof(release));
	snprintf(description->version, sizeof(description->version), "Java %u (HotSpot %s)",
		 jvm->version, release);
	return 0;
}
