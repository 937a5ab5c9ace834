/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * One step through .NET code. The runtime's own map says what an address is, so code that was
 * compiled or loaded a moment ago needs nothing from user space.
 */
#pragma once

#include "runtime/dotnet_frame.h"

/* Each level of the map takes 8 bits of the address, and the last leads to a list. */
#define DOTNET_MAP_LEVELS 5
#define DOTNET_MAP_LOW_BITS 17
#define DOTNET_MAX_FRAGMENTS 8

#define DOTNET_RANGE_COLLECTIBLE 1
#define DOTNET_RANGE_CODE_HEAP 2
#define DOTNET_RANGE_STUBS 4

/* A code heap's map has a nibble for each 32 bytes: 0, or 1 + the word where a method starts. */
#define DOTNET_BUCKET_BYTES 32
#define DOTNET_MAP_WORD_BYTES 256
#define DOTNET_MAX_MAP_WORDS 256
#define DOTNET_LAST_STUB_KIND 15 /* stands where a method has its header's address */
#define DOTNET_FUNCTION_SEARCH_STEPS 22
#define DOTNET_STUB_WORDS 4

#define PE_EXCEPTION_DIRECTORY 160

WALK_INLINE const struct dotnet_layout *dotnet_layout(const struct walk *walk)
{
	return (const struct dotnet_layout *)walk->runtime.layout;
}

WALK_INLINE __u64 dotnet_walk_read(void *context, __u64 address)
{
	return walk_read_word(address);
}

WALK_INLINE void dotnet_read_range(const struct dotnet_layout *layout, __u64 section,
				   struct dotnet_range *range)
{
	range->flags = walk_read_u32(section + layout->range_flags);
	if (range->flags & DOTNET_RANGE_CODE_HEAP) {
		__u64 heap = walk_read_word(section + layout->range_heap);

		range->map_base = walk_read_word(heap + layout->heap_map_base);
		range->map = walk_read_word(heap + layout->heap_map);
	} else {
		range->module = walk_read_word(section + layout->range_module);
	}
}

/* Says whether the address is the runtime's, and then its range is in the scratch space. */
WALK_FUNCTION int dotnet_find_range(__u64 address)
{
	struct walk *walk = walk_state();

	if (!walk)
		return 0;
	struct dotnet_range *range = &dotnet_scratch(walk)->range;
	__u64 next = dotnet_layout(walk)->range_map;
	struct {
		__u64 next, start, end, section;
	} fragment;

	if (address_within(address, range->start, range->end))
		return 1;
	/* The lowest bit of each pointer marks what may be collected. */
	for (int level = DOTNET_MAP_LEVELS - 1; next && level >= 0; level--)
		next = walk_read_word(next +
				      8 * (address >> (DOTNET_MAP_LOW_BITS + 8 * level) & 255)) &
		       ~1ULL;
	for (int i = 0; next && i < DOTNET_MAX_FRAGMENTS; i++) {
		walk_read(&fragment, sizeof(fragment), next);
		if (address_within(address, fragment.start, fragment.end)) {
			range->start = fragment.start;
			range->end = fragment.end;
			dotnet_read_range(dotnet_layout(walk), fragment.section, range);
			return 1;
		}
		next = fragment.next & ~1ULL;
	}
	return 0;
}

/* Finds the start of the method that holds an offset into the current code heap. */
WALK_FUNCTION int dotnet_find_method(__u64 offset)
{
	struct walk *walk = walk_state();

	if (!walk)
		return 0;
	struct dotnet_scratch *scratch = dotnet_scratch(walk);
	__u64 index = offset / DOTNET_MAP_WORD_BYTES;
	__u64 word = walk_read_u32(scratch->range.map + 4 * index);

	/* From .NET 10 a word within one method holds its offset, marked by a nibble above 8. */
	if ((word & 15) <= 8) {
		/* The first bucket is in the highest nibble. Later methods are dropped. */
		__u64 shift = 28 - offset / DOTNET_BUCKET_BYTES % 8 * 4;

		if (4 * (word >> shift & 15) > offset % DOTNET_BUCKET_BYTES + 4)
			shift += 4;
		word = word >> shift << shift;
	}
	for (int i = 0; !word && i < DOTNET_MAX_MAP_WORDS; i++)
		word = walk_read_u32(scratch->range.map + 4 * --index);
	if ((word & 15) > 8) {
		scratch->method = scratch->range.map_base + (word & ~15ULL) + 4 * ((word & 15) - 9);
		return 1;
	}
	for (__u64 bucket = 8; bucket--; word >>= 4) {
		if (word & 15) {
			scratch->method = scratch->range.map_base + index * DOTNET_MAP_WORD_BYTES +
					  bucket * DOTNET_BUCKET_BYTES + 4 * ((word & 15) - 1);
			return 1;
		}
	}
	return 0;
}

/* Finds the unwind entry that holds an offset. STOP_DECLINED when there is none. */
WALK_FUNCTION int dotnet_find_function(__u64 table, __u64 count, __u64 offset)
{
	struct walk *walk = walk_state();

	if (!walk)
		return STOP_RUNTIME_FRAME;
	struct dotnet_scratch *scratch = dotnet_scratch(walk);
	__u32 bounds[2];

	scratch->function = table;
	scratch->cursor = count;
	for (int i = 0; i < DOTNET_FUNCTION_SEARCH_STEPS; i++) {
		__u64 left = scratch->cursor,
		      middle = scratch->function + left / 2 * DOTNET_FUNCTION_SIZE;

		if (left < 2)
			break;
		if (walk_read(bounds, sizeof(bounds[0]), middle))
			return DOTNET_STOP_ABSENT;
		if (bounds[0] <= offset)
			scratch->function = middle;
		scratch->cursor = left - left / 2;
	}
	if (walk_read(bounds, sizeof(bounds), scratch->function))
		return DOTNET_STOP_ABSENT;
#ifdef ARCH_X86
	if (offset >= bounds[1])
		return STOP_DECLINED;
#endif
	return offset < bounds[0] ? STOP_DECLINED : STOP_NOT_YET;
}

WALK_FUNCTION int dotnet_method_cookie(__u64 method)
{
	struct walk *walk = walk_state();

	return walk ? (int)dotnet_cookie(dotnet_layout(walk), method, dotnet_walk_read, 0) : 0;
}

/*
 * Stubs only jump on, and so are met only when interrupted; some push a word or two first. The
 * copies of the write barrier are stubs too, though they lie outside the runtime's map.
 */
WALK_FUNCTION int dotnet_step_stub(void)
{
	struct walk *walk = walk_state();

	if (!walk || !walk->interrupted || walk_code_origin() != ORIGIN_GENERATED)
		return STOP_DECLINED;
#ifdef ARCH_X86
	for (__u64 end = walk->sp + 8, i = 0; i < DOTNET_STUB_WORDS; end += 8, i++) {
		__u64 pc = walk_read_word(end - 8);

		if (code_follows_call(pc) && dotnet_find_range(pc)) {
			walk_return(walk, pc, end, walk->fp);
			return walk_push_managed(DOTNET_STUB, 0, 0);
		}
	}
#else
	if (dotnet_find_range(frameless_return_address(walk)))
		return frameless_return(walk) ?: walk_push_managed(DOTNET_STUB, 0, 0);
#endif
	return STOP_DECLINED;
}

/* What is known about the current frame, once its unwind entry is found. */
struct dotnet_frame {
	__u64 tag, first, second;
	__u64 base;
};

WALK_INLINE int dotnet_find_jitted(struct walk *walk, __u64 pc, struct dotnet_frame *frame)
{
	const struct dotnet_layout *layout = dotnet_layout(walk);
	const struct dotnet_scratch *scratch = dotnet_scratch(walk);

	if (!dotnet_find_method(pc - scratch->range.map_base))
		return STOP_DECLINED;
	__u64 header = walk_read_word(scratch->method - 8),
	      table = header + layout->header_functions;

	if (header <= DOTNET_LAST_STUB_KIND)
		return STOP_DECLINED;
	frame->first = walk_read_word(header + layout->header_method);
	frame->second = header;
	frame->tag = DOTNET_TAG(DOTNET_JITTED, pc - scratch->method, 0);
	if (scratch->range.flags & DOTNET_RANGE_COLLECTIBLE)
		frame->tag |= DOTNET_TAG(DOTNET_COLLECTIBLE, 0,
					 (__u32)dotnet_method_cookie(frame->first));
	frame->base = scratch->method - walk_read_u32(table);
	return dotnet_find_function(table, walk_read_u32(header + layout->header_function_count),
				    pc - frame->base);
}

WALK_INLINE int dotnet_find_precompiled(struct walk *walk, __u64 pc, struct dotnet_frame *frame)
{
	const struct dotnet_range *range = &dotnet_scratch(walk)->range;
	__u32 header, directory[2];

	if (walk_read(&header, sizeof(header), range->start + PE_HEADER_POINTER) ||
	    walk_read(directory, sizeof(directory), range->start + header + PE_EXCEPTION_DIRECTORY))
		return DOTNET_STOP_ABSENT;
	frame->tag = DOTNET_TAG(DOTNET_PRECOMPILED, pc - range->start, 0);
	frame->first = range->module;
	frame->second = frame->base = range->start;
	return dotnet_find_function(range->start + directory[0],
				    directory[1] / DOTNET_FUNCTION_SIZE, pc - range->start);
}

WALK_FUNCTION int dotnet_step(void)
{
	struct walk *walk = walk_state();

	if (!walk)
		return STOP_DECLINED;
	const struct dotnet_scratch *scratch = dotnet_scratch(walk);
	__u64 pc = walk->pc - !walk->interrupted; /* a call can be a method's last instruction */
	struct dotnet_frame frame = {};
	int stop = STOP_DECLINED;

	if (dotnet_find_range(pc) && !(scratch->range.flags & DOTNET_RANGE_STUBS))
		stop = scratch->range.flags & DOTNET_RANGE_CODE_HEAP
			       ? dotnet_find_jitted(walk, pc, &frame)
			       : dotnet_find_precompiled(walk, pc, &frame);
	if (stop == STOP_DECLINED)
		return dotnet_step_stub();
	stop = stop ?: dotnet_find_caller(walk, frame.base);
	if (stop == STOP_COLD)
		return stop;
	stop = walk_push_managed(frame.tag, frame.first, frame.second) ?: stop;
	if (stop)
		return stop;
	if (!scratch->pc || scratch->sp < walk->sp)
		return STOP_RUNTIME_FRAME;
	walk_return(walk, scratch->pc, scratch->sp, scratch->fp);
	return STOP_NOT_YET;
}
