/* The tables in which HotSpot describes its own C++ classes to debuggers. */
#pragma once

#include "base/problem.h"
#include "runtime/runtime.h"

/* Each is named for the JVM's class and member. Some exist in certain versions only. */
enum vm_field_id {
	VM_BLOB_NAME,
	VM_BLOB_HEADER_SIZE,
	VM_BLOB_FRAME_SIZE,
	VM_BLOB_FRAME_COMPLETE,
	VM_BLOB_CODE,
	VM_BLOB_DATA,
	VM_BLOB_MUTABLE_DATA,
	VM_BLOB_RELOCATION_SIZE,
	VM_NMETHOD_METHOD,
	VM_NMETHOD_COMPILE_ID,
	VM_NMETHOD_STUBS,
	VM_NMETHOD_ORIGINAL_PC,
	VM_NMETHOD_METADATA,
	VM_NMETHOD_SCOPES,
	VM_NMETHOD_POSITIONS,
	VM_NMETHOD_DEPENDENCIES,
	VM_NMETHOD_IMMUTABLE_DATA,
	VM_POSITION_PC,
	VM_POSITION_SCOPE,
	VM_METHOD_CONST,
	VM_CONST_METHOD_POOL,
	VM_CONST_METHOD_FLAGS,
	VM_CONST_METHOD_WORDS,
	VM_CONST_METHOD_CODE_SIZE,
	VM_CONST_METHOD_NAME,
	VM_POOL_HOLDER,
	VM_POOL_SOURCE_FILE,
	VM_CLASS_NAME,
	VM_CLASS_SOURCE_FILE,
	VM_SYMBOL_LENGTH,
	VM_SYMBOL_BODY,
	VM_SYMBOL_HASH,
	VM_CACHE_HEAP,
	VM_CACHE_HEAPS,
	VM_ARRAY_LENGTH,
	VM_ARRAY_DATA,
	VM_HEAP_MEMORY,
	VM_HEAP_SEGMENT_MAP,
	VM_HEAP_SEGMENT_SHIFT,
	VM_BLOCK_USED,
	VM_SPACE_START,
	VM_SPACE_END,
	VM_INTERPRETER,
	VM_QUEUE_BUFFER,
	VM_QUEUE_END,
	VM_CODELET_SIZE,
	VM_CODELET_DESCRIPTION,
	VM_CALL_STUB_RETURN,
	VM_MAJOR_VERSION,
	VM_RELEASE,
	VM_FIELD_COUNT,
};

enum vm_type_id {
	VM_TYPE_BLOCK,
	VM_TYPE_NMETHOD,
	VM_TYPE_POSITION,
	VM_TYPE_CONST_METHOD,
	VM_TYPE_POOL,
	VM_TYPE_COUNT,
};

struct vm_field {
	uint64_t offset; /* for a static member, its address */
	uint8_t width;   /* in bytes; 0 when this JVM has no such field */
};

struct vm_structs {
	struct vm_field fields[VM_FIELD_COUNT];
	uint16_t sizes[VM_TYPE_COUNT];
};

/* The addresses of libjvm's exported variables, in the order of vm_export_names. */
#define VM_EXPORT_COUNT 12
extern const char *const vm_export_names[VM_EXPORT_COUNT];

/* -EAGAIN until the JVM has made its interpreter; -ENOTSUP when it lacks a needed field. */
int vm_structs_read(struct memory *memory, const uint64_t exports[VM_EXPORT_COUNT],
		    struct vm_structs *structs, struct problem *problem);
