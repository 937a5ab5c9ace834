/* One running HotSpot JVM. */
#pragma once

#include "runtime/hotspot/structs.h"
#include "runtime/hotspot_layout.h"

struct jvm {
	struct memory *memory;
	struct vm_structs structs;
	unsigned version;   /* of Java: 8, 11, 17... */
	uint64_t stub_list; /* StubCodeDesc::_list, where libjvm has its symbols; else 0 */
	uint64_t code_start, code_end; /* libjvm's */
	uint64_t interpreter_size;     /* at the last description */
};

extern const struct runtime hotspot_runtime;

static inline bool jvm_has(const struct jvm *jvm, enum vm_field_id id)
{
	return jvm->structs.fields[id].width;
}

static inline uint64_t jvm_offset(const struct jvm *jvm, enum vm_field_id id)
{
	return jvm->structs.fields[id].offset;
}

/* A member of `object`, which is 0 for a static one. */
static inline uint64_t jvm_read(const struct jvm *jvm, uint64_t object, enum vm_field_id id)
{
	uint64_t value = 0;

	if (jvm_has(jvm, id))
		memory_read(jvm->memory, object + jvm_offset(jvm, id), &value,
			    jvm->structs.fields[id].width);
	return value;
}

/* A member that is a pointer in some versions, and in others an offset from `base`. */
static inline uint64_t jvm_read_place(const struct jvm *jvm, uint64_t object, enum vm_field_id id,
				      uint64_t base)
{
	return jvm_read(jvm, object, id) + (jvm->structs.fields[id].width == 8 ? 0 : base);
}

/* Since Java 14 a Symbol's hash is the upper half of a word that it shares with a count. */
static inline uint64_t jvm_symbol_hash_offset(const struct jvm *jvm)
{
	return jvm_offset(jvm, VM_SYMBOL_HASH) ?: 2;
}

/* layout.c */
int jvm_describe(struct jvm *jvm, struct runtime_description *description, struct problem *problem);
/* frames.c */
void jvm_name_frame(const struct jvm *jvm, const struct managed_frame *frame,
		    struct frame_names *names);
