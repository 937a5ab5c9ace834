/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * One step through HotSpot's code cache. The interpreter keeps a frame pointer. Compiled code uses
 * that register for data, but the blob that holds it states a fixed frame size. Hand-written stubs
 * do either or neither, so their callers are found by testing what looks like a return address.
 */
#pragma once

#include "runtime/hotspot_edges.h"
#include "runtime/hotspot_layout.h"

#define HOTSPOT_MAX_HOPS 32 /* each goes back up to 254 segments */
#define HOTSPOT_HEAD_BYTES 384
#define HOTSPOT_FREE_SEGMENT 0xff
#define HOTSPOT_MAX_FRAME_BYTES (1 << 20)
#define HOTSPOT_SEARCH_WORDS 12         /* that code may have pushed beyond its stated frame */
#define HOTSPOT_CALL_STUB_BYTES 192     /* to either side of its return address */
#define HOTSPOT_ADAPTER_NAME 0x2f433249 /* "I2C/" */

/* In an interpreter's frame, as words below the frame pointer. */
#define HOTSPOT_SENDER_SP_SLOT 1
#define HOTSPOT_METHOD_SLOT 3

#ifdef ARCH_X86
#define HOTSPOT_METHOD_REGISTER 3
#define HOTSPOT_BYTECODE_REGISTER 13
#else
#define HOTSPOT_METHOD_REGISTER 12
#define HOTSPOT_BYTECODE_REGISTER 22
#endif

WALK_INLINE const struct hotspot_layout *hotspot_layout(const struct walk *walk)
{
	return (const struct hotspot_layout *)walk->runtime.layout;
}

WALK_INLINE int hotspot_in_cache(const struct walk *walk, __u64 address)
{
	return address_within(ARCH_RETURN_ADDRESS(address), walk->runtime.code_start,
			      walk->runtime.code_end);
}

WALK_INLINE int hotspot_in_interpreter(const struct walk *walk, __u64 address)
{
	const struct hotspot_layout *layout = hotspot_layout(walk);

	return address_within(address, layout->interpreter_start, layout->interpreter_end);
}

WALK_INLINE int hotspot_on_stack(const struct walk *walk, __u64 address)
{
	return !(address & 7) && address - walk->sp < HOTSPOT_MAX_FRAME_BYTES;
}

/* The caller's stack pointer, while a call into the interpreter has not stored it yet. */
WALK_INLINE __u64 hotspot_sender_sp(const struct walk *walk)
{
#ifdef ARCH_ARM64
	if (hotspot_layout(walk)->sender_sp_register == 19)
		return walk->registers[19];
#endif
	return walk->registers[13];
}

WALK_FUNCTION int hotspot_is_return_address(__u64 address)
{
	struct walk *walk = walk_state();

	if (!walk)
		return 0;
	const struct hotspot_layout *layout = hotspot_layout(walk);

	address = ARCH_RETURN_ADDRESS(address);
	/* The interpreter pushes its return addresses itself. */
	if (hotspot_in_interpreter(walk, address))
		return 1;
	if (!hotspot_in_cache(walk, address) &&
	    !address_within(address, layout->vm_start, layout->vm_end))
		return 0;
	return code_follows_call(address);
}

/* Leaves a frame that ends at `end` with the frame pointer and a return into the code cache. */
WALK_INLINE int hotspot_leave_at(struct walk *walk, __u64 end)
{
	__u64 link[2];

	walk_read(link, sizeof(link), end - sizeof(link));
	if (!hotspot_in_cache(walk, link[1]))
		return 0;
	walk_return(walk, link[1], end, link[0]);
	return 1;
}

/* Where the first return address at or above `from` ends, as a distance in bytes; 0 for none. */
WALK_INLINE __u64 hotspot_search(__u64 from)
{
	for (__u64 distance = 8; distance <= 8 * HOTSPOT_SEARCH_WORDS; distance += 8)
		if (hotspot_is_return_address(walk_read_word(from + distance - 8)))
			return distance;
	return 0;
}

WALK_INLINE __u64 hotspot_symbol_identity(const struct hotspot_layout *layout, __u64 slot)
{
	__u64 symbol = walk_read_word(slot);

	return HOTSPOT_SYMBOL_IDENTITY(symbol, walk_read_u16(symbol + layout->symbol_hash));
}

WALK_INLINE int hotspot_push_method(const struct walk *walk, __u64 method, __u64 stored_bytecode)
{
	const struct hotspot_layout *layout = hotspot_layout(walk);
	__u64 fixed = walk_read_word(method + layout->method_const);
	__u64 pool = walk_read_word(fixed + layout->const_method_pool);
	__u64 holder = walk_read_word(pool + layout->pool_holder);

	if (!holder)
		return STOP_RUNTIME_FRAME;
	__u64 size = walk_read_u16(fixed + layout->const_method_code_size);
	__u64 code = fixed + layout->const_method_size;
	__u64 index = walk->registers[HOTSPOT_BYTECODE_REGISTER] - code;

	/* The frame's copy is brought up to date only for calls. */
	if (!walk->interrupted || index >= size)
		index = stored_bytecode - code;
	if (index >= size)
		index = HOTSPOT_NO_BYTECODE;
	__u64 name =
		pool + layout->pool_size + 8ULL * walk_read_u16(fixed + layout->const_method_name);
	__u64 cookie =
		hotspot_method_cookie(hotspot_symbol_identity(layout, holder + layout->class_name),
				      hotspot_symbol_identity(layout, name), size);

	return walk_push_managed(HOTSPOT_TAG(HOTSPOT_INTERPRETED, index), method, cookie);
}

enum hotspot_stage {
	HOTSPOT_BUILT,
	HOTSPOT_CALLED,
	HOTSPOT_LINKED,
};

WALK_FUNCTION int hotspot_entry_stage(void)
{
	struct walk *walk = walk_state();

	if (!walk)
		return HOTSPOT_BUILT;
	const struct hotspot_layout *layout = hotspot_layout(walk);
	__u64 offset = walk->pc - layout->interpreter_start;

	for (int i = 0; i < HOTSPOT_MAX_ENTRIES; i++)
		if (address_within(offset, layout->entries[i].start, layout->entries[i].built))
			return offset < layout->entries[i].linked ? HOTSPOT_CALLED : HOTSPOT_LINKED;
	return HOTSPOT_BUILT;
}

/* An interpreted method has dropped its frame, and the frame pointer is the caller's again. */
WALK_INLINE int hotspot_leave_finished(struct walk *walk)
{
#ifdef ARCH_X86
	/* "leave; pop r13; mov rsp, rbx; jmp r13" */
	__u64 sp = walk->registers[3];
	__u64 pc =
		walk_read_u16(walk->pc) == 0x5d41 ? walk_read_word(walk->sp) : walk->registers[13];
#else
	__u64 sp = walk->sp;
	__u64 pc = walk_read_u32(walk->pc) == ARM64_RET ? ARCH_RETURN_ADDRESS(walk->lr) : 0;
#endif

	if (!hotspot_in_cache(walk, pc) || hotspot_in_interpreter(walk, pc) ||
	    !hotspot_on_stack(walk, sp))
		return 0;
	walk_return(walk, pc, sp, walk->fp);
	return 1;
}

WALK_FUNCTION int hotspot_step_interpreted(void)
{
	struct walk *walk = walk_state();

	if (!walk)
		return STOP_RUNTIME_FRAME;
	int stage = walk->interrupted ? hotspot_entry_stage() : HOTSPOT_BUILT;
	__u64 method = walk->registers[HOTSPOT_METHOD_REGISTER], bytecode = 0;
	__u64 sp = hotspot_sender_sp(walk), link[2] = { walk->fp };

	if (stage == HOTSPOT_CALLED) {
		link[1] = frameless_return_address(walk);
#ifdef ARCH_X86
		/* It waits in rax while the locals are pushed. */
		if (!hotspot_in_cache(walk, link[1]))
			link[1] = walk->registers[0];
#endif
	} else {
		if (walk->interrupted && stage == HOTSPOT_BUILT && hotspot_leave_finished(walk))
			return STOP_NOT_YET;
		if (!hotspot_on_stack(walk, walk->fp))
			return STOP_RUNTIME_FRAME;
		if (walk_read(link, sizeof(link), walk->fp))
			return STOP_UNREADABLE;
	}
	if (stage == HOTSPOT_BUILT) {
		sp = walk_read_word(walk->fp - 8ULL * HOTSPOT_SENDER_SP_SLOT);
		bytecode = walk_read_word(walk->fp - 8ULL * hotspot_layout(walk)->bytecode_slot);
		if (walk->sp <= walk->fp - 8ULL * HOTSPOT_METHOD_SLOT)
			method = walk_read_word(walk->fp - 8ULL * HOTSPOT_METHOD_SLOT);
	}
	int stop = hotspot_push_method(walk, method, bytecode);

	if (stop)
		return stop;
	if (!hotspot_in_cache(walk, link[1]) || !hotspot_on_stack(walk, sp))
		return STOP_RUNTIME_FRAME;
	walk_return(walk, link[1], sp, link[0]);
	return STOP_NOT_YET;
}

/* The current frame's blob. One read of its head costs less than one for each field. */
struct hotspot_blob {
	__u64 address, code, frame_size;
	__u64 has_head; /* a small blob can lie too near the end of what is mapped */
	__u32 head[HOTSPOT_HEAD_BYTES / 4];
};

_Static_assert(sizeof(struct hotspot_blob) <= 8 * RUNTIME_SCRATCH_WORDS, "fits the walk");

/* A field of up to four bytes, in the result's low ones. */
WALK_INLINE __u32 hotspot_field(const struct hotspot_blob *blob, __u64 offset)
{
	WALK_OPAQUE(offset);
	if (!blob->has_head || offset >= HOTSPOT_HEAD_BYTES)
		return walk_read_u32(blob->address + offset);
	return blob->head[offset / 4] >> offset % 4 * 8;
}

WALK_INLINE struct hotspot_blob *hotspot_blob(struct walk *walk)
{
	return (struct hotspot_blob *)walk->scratch;
}

WALK_INLINE int hotspot_edge(struct walk *walk)
{
	const struct hotspot_blob *blob = hotspot_blob(walk);
	__s16 complete = (__s16)hotspot_field(blob, hotspot_layout(walk)->blob_frame_complete);

	if (!blob->frame_size)
		return HOTSPOT_FRAME_NONE;
	if (walk->pc < blob->code + complete)
		return hotspot_prologue_edge(blob->code, blob->frame_size);
	return hotspot_epilogue_edge(walk->pc, blob->frame_size);
}

WALK_INLINE int hotspot_leave_edge(struct walk *walk, int edge)
{
	__u64 end = walk->sp + (edge == HOTSPOT_FRAME_LINK ? 16 : hotspot_blob(walk)->frame_size);

	if (edge == HOTSPOT_FRAME_WHOLE || edge == HOTSPOT_FRAME_LINK)
		return hotspot_leave_at(walk, end);
	__u64 pc = frameless_return_address(walk);

#ifdef ARCH_X86
	if (edge == HOTSPOT_FRAME_RESERVED)
		pc = walk_read_word(end - 8);
	else
		end = walk->sp + 8;
#else
	if (edge == HOTSPOT_FRAME_NONE)
		end = walk->sp;
#endif
	if (!hotspot_in_cache(walk, pc))
		return 0;
	walk_return(walk, pc, end, walk->fp);
	return 1;
}

/* For a frame that is a few words larger than `size`. */
WALK_INLINE int hotspot_leave_beyond(struct walk *walk, __u64 size)
{
	return hotspot_leave_at(walk, walk->sp + size + hotspot_search(walk->sp + size));
}

WALK_FUNCTION int hotspot_step_compiled(void)
{
	struct walk *walk = walk_state();

	if (!walk)
		return STOP_RUNTIME_FRAME;
	const struct hotspot_layout *layout = hotspot_layout(walk);
	const struct hotspot_blob *blob = hotspot_blob(walk);
	__u64 stubs = blob->address + hotspot_field(blob, layout->nmethod_stubs);
	__u64 pc = walk->pc;
	int edge = HOTSPOT_FRAME_WHOLE;

	if (walk->interrupted) {
		/* The method's own call goes through a trampoline that is kept behind its code. */
		if (pc >= stubs &&
		    address_within(frameless_return_address(walk), blob->code, stubs))
			return frameless_return(walk);
		edge = hotspot_edge(walk);
		if (edge != HOTSPOT_FRAME_WHOLE)
			pc = blob->address;
	} else {
		walk->sp += hotspot_extra_stack(pc);
		/* A deoptimised frame returns to a handler, and keeps its address in a slot. */
		if (pc >= stubs) {
			__s32 slot = (__s32)hotspot_field(blob, layout->nmethod_original_pc);

			pc = walk_read_word(walk->sp + slot);
			if (!address_within(pc, blob->code, stubs))
				pc = blob->address;
		}
	}
	int stop =
		walk_push_managed(HOTSPOT_TAG(HOTSPOT_COMPILED, pc - blob->address), blob->address,
				  hotspot_field(blob, layout->nmethod_compile_id));

	if (stop)
		return stop;
	if (hotspot_leave_edge(walk, edge) || hotspot_leave_beyond(walk, blob->frame_size))
		return STOP_NOT_YET;
	/* The slow path of the poll at a return runs without a frame. */
	if (walk->interrupted && hotspot_is_return_address(frameless_return_address(walk)))
		return frameless_return(walk);
	return STOP_RUNTIME_FRAME;
}

/* A stub that was interrupted while it had no frame pointer of its own. */
WALK_INLINE int hotspot_leave_bare_stub(struct walk *walk, __u64 name)
{
#ifdef ARCH_X86
	__u64 end = walk->sp + hotspot_search(walk->sp), pc = walk_read_word(end - 8);

	if (end == walk->sp || (hotspot_on_stack(walk, walk->fp) && walk->fp + 16 <= end))
		return 0;
#else
	__u64 end = walk->sp, pc = frameless_return_address(walk);

	/* The link register is stale once the stub has saved it, or has itself made a call. */
	if (!hotspot_is_return_address(pc) ||
	    (hotspot_on_stack(walk, walk->fp) &&
	     (ARCH_RETURN_ADDRESS(walk_read_word(walk->fp + 8)) == pc ||
	      pc - walk->pc + 4096 < 8192)))
		return 0;
#endif
	/* An adapter moves the stack pointer to make room for the interpreter's arguments. */
	if (walk_read_u32(name) == HOTSPOT_ADAPTER_NAME && !hotspot_in_interpreter(walk, pc) &&
	    hotspot_sender_sp(walk) - end < 2048)
		end = hotspot_sender_sp(walk);
	walk_return(walk, pc, end, walk->fp);
	return 1;
}

WALK_INLINE int hotspot_leave_linked_stub(struct walk *walk)
{
	__u64 link[2], end = walk->fp + sizeof(link);

	if (!hotspot_on_stack(walk, walk->fp) || walk_read(link, sizeof(link), walk->fp))
		return STOP_RUNTIME_FRAME;
	/* The barrier at a method's entry pushes a mark before it saves the frame pointer. */
	if (link[1] == ~0ULL) {
		link[1] = walk_read_word(end);
		end += 8;
	}
	if (!hotspot_in_cache(walk, link[1]) && !code_follows_call(ARCH_RETURN_ADDRESS(link[1])))
		return STOP_RUNTIME_FRAME;
	walk_return(walk, link[1], end, link[0]);
	return STOP_NOT_YET;
}

/* A virtual thread resumes with its newest frames only, and the last of them returns to a stub. */
WALK_INLINE int hotspot_leave_continuation(struct walk *walk)
{
	int stop = walk_push_managed(HOTSPOT_FROZEN, 0, 0);

	if (stop || hotspot_leave_beyond(walk, hotspot_layout(walk)->continuation_entry_size + 8))
		return stop;
	return STOP_RUNTIME_FRAME;
}

WALK_FUNCTION int hotspot_step_stub(void)
{
	struct walk *walk = walk_state();

	if (!walk)
		return STOP_RUNTIME_FRAME;
	const struct hotspot_layout *layout = hotspot_layout(walk);
	const struct hotspot_blob *blob = hotspot_blob(walk);
	int in_call_stub = walk->pc - layout->call_stub_return + HOTSPOT_CALL_STUB_BYTES <
			   2ULL * HOTSPOT_CALL_STUB_BYTES;
	__u64 name = walk_read_word(blob->address + layout->blob_name);

	if (!walk->interrupted && !in_call_stub && !blob->frame_size &&
	    layout->continuation_entry_size && !code_follows_call(walk->pc))
		return hotspot_leave_continuation(walk);
	int stop = walk_push_managed(HOTSPOT_TAG(HOTSPOT_STUB, walk->pc - blob->address),
				     blob->address, name);

	if (stop)
		return stop;
	if (blob->frame_size) {
		if (!walk->interrupted)
			walk->sp += hotspot_extra_stack(walk->pc);
		if (hotspot_leave_edge(walk, walk->interrupted ? hotspot_edge(walk)
							       : HOTSPOT_FRAME_WHOLE))
			return STOP_NOT_YET;
	}
	if (walk->interrupted && !in_call_stub && hotspot_leave_bare_stub(walk, name))
		return STOP_NOT_YET;
	return hotspot_leave_linked_stub(walk);
}

/* Fills hotspot_blob() for walk->pc, and says whether a blob is there. */
WALK_FUNCTION int hotspot_find_blob(__u64 heap_start, __u64 segment_map)
{
	struct walk *walk = walk_state();

	if (!walk)
		return 0;
	const struct hotspot_layout *layout = hotspot_layout(walk);
	struct hotspot_blob *blob = hotspot_blob(walk);
	__u64 shift = layout->segment_shift & 31, segment = (walk->pc - heap_start) >> shift;
	__u8 hop = 1;

	for (int i = 0; hop && i < HOTSPOT_MAX_HOPS; i++) {
		if (walk_read(&hop, 1, segment_map + segment) || hop == HOTSPOT_FREE_SEGMENT)
			return 0;
		segment -= hop;
	}
	blob->address = heap_start + (segment << shift) + layout->block_size;
	blob->has_head = !walk_read(blob->head, sizeof(blob->head), blob->address);
	blob->code = hotspot_field(blob, layout->blob_code);
	blob->code += layout->code_is_pointer
			      ? (__u64)hotspot_field(blob, layout->blob_code + 4) << 32
			      : blob->address;
	blob->frame_size = 8ULL * hotspot_field(blob, layout->blob_frame_size);
	if (blob->frame_size > HOTSPOT_MAX_FRAME_BYTES) /* -1 stands for none */
		blob->frame_size = 0;
	return !hop;
}

WALK_FUNCTION int hotspot_step(void)
{
	struct walk *walk = walk_state();

	if (!walk || !hotspot_in_cache(walk, walk->pc))
		return STOP_DECLINED;
	if (hotspot_in_interpreter(walk, walk->pc))
		return hotspot_step_interpreted();
	const struct hotspot_layout *layout = hotspot_layout(walk);

	for (int i = 0; i < HOTSPOT_MAX_HEAPS; i++) {
		const struct hotspot_heap *heap = &layout->heaps[i];

		if (!address_within(walk->pc, heap->start, heap->end))
			continue;
		if (!hotspot_find_blob(heap->start, heap->segment_map))
			break;
		/* No other kind of blob has as large a head. */
		if ((__u16)hotspot_field(hotspot_blob(walk), layout->blob_header_size) ==
		    layout->nmethod_size)
			return hotspot_step_compiled();
		return hotspot_step_stub();
	}
	return STOP_RUNTIME_FRAME;
}
