/* What the HotSpot walker is told about one JVM, and the frames that it gives back. */
#pragma once

#include "runtime/cookie.h"
#include "walk_state.h"

#define HOTSPOT_MAX_HEAPS 4
#define HOTSPOT_MAX_ENTRIES 8
#define HOTSPOT_NO_BYTECODE 0xffff

/* A part of the code cache. Its map has a byte for each segment: how far back its block starts. */
struct hotspot_heap {
	__u64 start, end, segment_map;
};

/* Interpreter code that builds a method's frame, as offsets into the interpreter. */
struct hotspot_entry {
	__u32 start;
	__u32 linked; /* from here the frame pointer is the new frame's */
	__u32 built;  /* from here the frame holds the caller's stack pointer */
};

struct hotspot_layout {
	struct hotspot_heap heaps[HOTSPOT_MAX_HEAPS];
	struct hotspot_entry entries[HOTSPOT_MAX_ENTRIES];
	__u64 interpreter_start, interpreter_end;
	__u64 vm_start, vm_end; /* libjvm's own code */
	__u64 call_stub_return; /* where Java code returns to the native code that called it */
	__u16 segment_shift;
	__u16 sender_sp_register;
	__u16 bytecode_slot; /* words below the frame pointer */
	__u16 code_is_pointer;
	__u16 block_size, nmethod_size, const_method_size, pool_size, continuation_entry_size;
	/* Offsets of fields. */
	__u16 blob_name, blob_header_size, blob_frame_size, blob_frame_complete, blob_code;
	__u16 nmethod_compile_id, nmethod_stubs, nmethod_original_pc;
	__u16 method_const, const_method_pool, const_method_code_size, const_method_name;
	__u16 pool_holder, class_name, symbol_hash;
};

_Static_assert(sizeof(struct hotspot_layout) <= 8 * RUNTIME_LAYOUT_WORDS, "fits the record");

/* A tag is one of these and a position. Each line gives the position, then the two words. */
enum hotspot_frame_kind {
	HOTSPOT_INTERPRETED, /* bytecode index; Method, hotspot_method_cookie() */
	HOTSPOT_COMPILED,    /* offset into the nmethod, or 0 for its entry; nmethod, compile id */
	HOTSPOT_STUB,        /* offset into the blob; CodeBlob, the address of its name */
	HOTSPOT_FROZEN,      /* a virtual thread's older frames, which are in the Java heap */
};

#define HOTSPOT_KIND_BITS 8
#define HOTSPOT_TAG(kind, position) ((kind) | (__u64)(position) << HOTSPOT_KIND_BITS)

/* Each Symbol draws a random hash when it is made, which tells apart those at one address. */
#define HOTSPOT_SYMBOL_IDENTITY(address, hash) ((address) ^ (__u64)(hash) << 48)

/* Differs for a method that is loaded where an unloaded one was. */
SHARED_INLINE __u64 hotspot_method_cookie(__u64 class_identity, __u64 name_identity,
					  __u16 code_size)
{
	return (class_identity + code_size) * COOKIE_MULTIPLIER + name_identity;
}
