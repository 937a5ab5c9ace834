/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The kernel's side of step.h. */
#pragma once

#include "vma.h"

#define ROW_SEARCH_STEPS (CODE_PAGE_SHIFT + 1)
#define STEPS_PER_ROUND 64
#define MAX_RETURN_PROBES 4
/* What a word has room for beside the rest of a code point. */
#define NEAR_RULE_LIMIT (1ULL << (64 - FILE_ID_BITS - FILE_OFFSET_BITS + NEAR_RULES_BITS))

/*
 * A wake-up costs more than the sample. At so low a rate, a process of this age has few samples
 * waiting for the next drain when it ends, beside those that were named.
 */
#define SLOW_PERIOD_NS 20000000ULL
#define LASTING_AGE_NS 10000000000ULL

WALK_INLINE struct walk_space *walk_space(void)
{
	struct scratch *scratch = this_scratch();

	if (!scratch)
		return 0;
	WALK_OPAQUE(scratch); /* or the offset is added before the check, which is refused */
	return &scratch->space;
}

static __always_inline struct scratch *scratch_of(struct walk_space *space)
{
	return (void *)space - __builtin_offsetof(struct scratch, space);
}

WALK_INLINE long walk_read(void *to, __u32 size, __u64 address)
{
	return bpf_probe_read_user(to, size, (void *)address);
}

/* A call of the helper costs more than its copying, so one call serves several frames. */
WALK_INLINE long walk_read_stack(struct walk_space *space, __u64 *to, __u64 address)
{
	struct scratch *scratch = scratch_of(space);
	__u64 start = address & -STACK_WINDOW, index = address % STACK_WINDOW / sizeof(*to);

	if (address % sizeof(*to))
		return walk_read(to, sizeof(*to), address);
	if (scratch->window_start != start) {
		scratch->window_start = 1;
		if (walk_read(scratch->window, STACK_WINDOW, start))
			return -1;
		scratch->window_start = start;
	}
	*to = scratch->window[index];
	return 0;
}

WALK_INLINE void walk_note_perishable(__u64 tag, __u64 first, __u64 second)
{
	struct scratch *scratch = this_scratch();
	struct seen *known = array_at(&seen, 0);

	if (!scratch || !known)
		return;
	const struct record_header *header = &scratch->space.sample.header;
	int is_lasting = settings.period >= SLOW_PERIOD_NS &&
			 header->time_ns > header->process.start_ns + LASTING_AGE_NS;

	if (WORD_KIND(tag) != WORD_ADDRESS)
		tag &= ~runtime_patient_bits(scratch->space.walk.runtime.kind, is_lasting);

	__u64 hash = mix(mix(mix(header->process.start_ns, tag), first), second);
	__u16 *slot = &known->frames[hash & (SEEN_FRAME_SLOTS - 1)];

	if (*slot != (__u16)(hash >> 48)) {
		*slot = hash >> 48;
		scratch->urgent = 1;
	}
}

static __always_inline struct recent_mappings *recent_of(struct scratch *scratch)
{
	__u64 place = scratch->recent_place;

	WALK_OPAQUE(place);
	return &scratch->recent[place % RECENT_PROCESSES];
}

/* Leaves the description as the first of the scratch space's listing, ready for a cold sample. */
WALK_FUNCTION int mapping_look_up(__u64 address)
{
	struct scratch *scratch = this_scratch();

	if (!scratch)
		return STOP_NO_MAPPING;
	if (vma_is_blind())
		return STOP_COLD;

	struct listed_mapping *found = &scratch->listing.mappings[0];
	struct code_mapping *mapping = &scratch->space.mapping;
	struct vm_area_struct *vma = vma_find(scratch, address);
	struct file_entry entry = { .id = VDSO_FILE_ID, .kind = CODE_ELF };

	if (!vma || !vma_describe(scratch, vma, found) || address < found->start ||
	    address >= found->end)
		return STOP_NO_MAPPING;
	if (found->kind == CODE_ELF) {
		const struct file_entry *known = bpf_map_lookup_elem(&files, &found->key);

		if (!known)
			return STOP_COLD;
		entry = *known;
	} else if (found->kind == CODE_GENERATED) {
		entry.kind = CODE_GENERATED;
	}
	*mapping = (struct code_mapping){ found->start, found->end,
					  CODE_POINT(entry.id, found->offset), entry.kind,
					  entry.runtime };

	struct recent_mappings *recent = recent_of(scratch);

	recent->mappings[recent->count++ % RECENT_MAPPINGS] = *mapping;
	return STOP_NOT_YET;
}

/* Earlier samples' mappings serve this one too, where the kernel can say that none has changed. */
static __always_inline void check_recent_mappings(struct scratch *scratch)
{
	const struct process_key *process = &scratch->space.sample.header.process;
	const struct common_tables *tables = common_tables();
	struct mm_struct___6_14 *newer = (void *)scratch->mm;
	struct mm_struct___6_4 *older = (void *)scratch->mm;
	int may_differ = 1;
	__u32 version = 0;

	if (!tables)
		return;
	if (bpf_core_field_exists(newer->mm_lock_seq.sequence)) {
		version = BPF_CORE_READ(newer, mm_lock_seq.sequence);
		may_differ = version & 1;
	} else if (bpf_core_field_exists(older->mm_lock_seq)) {
		version = BPF_CORE_READ(older, mm_lock_seq);
		may_differ = 0;
	}
	scratch->recent_place = process->pid;

	struct recent_mappings *recent = recent_of(scratch);

	if (may_differ || recent->mappings_version != version || recent->mm != scratch->mm ||
	    recent->start_ns != process->start_ns || recent->exec_count != process->exec_count ||
	    recent->files_version != tables->files_version) {
		recent->mm = scratch->mm;
		recent->start_ns = process->start_ns;
		recent->files_version = tables->files_version;
		recent->exec_count = process->exec_count;
		recent->mappings_version = version;
		recent->count = 0;
	}
}

WALK_FUNCTION int walk_enter_mapping(__u64 address)
{
	struct scratch *scratch = this_scratch();

	if (!scratch)
		return STOP_NO_MAPPING;
	const struct recent_mappings *recent = recent_of(scratch);

	for (__u32 i = 0; i < RECENT_MAPPINGS && i < recent->count; i++) {
		if (address >= recent->mappings[i].start && address < recent->mappings[i].end) {
			scratch->space.mapping = recent->mappings[i];
			return STOP_NOT_YET;
		}
	}
	return mapping_look_up(address);
}

WALK_FUNCTION int walk_undo_return_probe(void)
{
	struct task_struct *task = current_task();
	struct walk *walk = walk_state();

	if (!walk || !bpf_core_field_exists(task->utask))
		return 0;
	struct return_instance *instance = BPF_CORE_READ(task, utask, return_instances);

	for (int i = 0; i < MAX_RETURN_PROBES && instance;
	     i++, instance = BPF_CORE_READ(instance, next)) {
		__u64 caller = BPF_CORE_READ(instance, orig_ret_vaddr);

		if (BPF_CORE_READ(instance, stack) + ARCH_CALL_PUSHES == walk->sp &&
		    caller != walk->pc) {
			walk->pc = ARCH_RETURN_ADDRESS(caller);
			return 1;
		}
	}
	return 0;
}

WALK_FUNCTION int arena_word(__u32 index)
{
	const struct row_block *block = array_at(&arena, index / ROWS_PER_BLOCK);

	return block ? (int)block->rows[index % ROWS_PER_BLOCK] : 0;
}

/* The rule's number, or -1. */
WALK_FUNCTION int rule_search(__u64 point)
{
	__u64 page = point >> CODE_PAGE_SHIFT;
	const struct page_entry *found = bpf_map_lookup_elem(&pages, &page);

	if (!found)
		return -1;
	struct page_entry entry = *found;
	__u64 wanted = ROW(point & (CODE_PAGE_SIZE - 1), 0xffff);
	__u32 first = entry.first, count = entry.count;

	/* Without branches, so that the verifier has one path to follow rather than thousands. */
	for (int i = 0; i < ROW_SEARCH_STEPS && count > 1; i++) {
		__u32 half = count / 2;
		__s64 difference = (__s64)(wanted - (__u32)arena_word(first + half));

		WALK_OPAQUE(difference);
		first += half & ~(difference >> 63);
		count -= half;
	}
	int rule = ROW_RULE((__u32)arena_word(first));

	return (__u32)arena_word(entry.first - 1) == entry.serial ? rule : -1;
}

/* The rule's number, or -1. */
static __always_inline int rule_of_point(struct common_tables *tables, __u64 point)
{
	__u64 *slot = &tables->rule_cache[RULE_CACHE_SLOT(point, RULE_CACHE_BITS)];
	__u64 cached = *(volatile __u64 *)slot;

	if (cached >> 16 == point >> RULE_CACHE_BITS)
		return (__u16)cached;

	int rule = rule_search(point);

	if (rule >= 0)
		*slot = point >> RULE_CACHE_BITS << 16 | (__u16)rule;
	return rule;
}

WALK_INLINE const struct unwind_rule *walk_find_rule(struct walk_space *space, __u64 point)
{
	struct common_tables *tables = common_tables();

	if (!tables)
		return 0;
	__u64 key = point ^ tables->rule_salt, tag = key >> NEAR_RULES_BITS;
	__u64 *slot = &scratch_of(space)->near_rules[RULE_CACHE_SLOT(key, NEAR_RULES_BITS)];
	__u64 number = *slot % NEAR_RULE_LIMIT;

	if (*slot / NEAR_RULE_LIMIT != tag) {
		int rule = rule_of_point(tables, point);

		if (rule < 0)
			return 0;
		number = rule;
		if (number < NEAR_RULE_LIMIT)
			*slot = tag * NEAR_RULE_LIMIT + number;
	}
	WALK_OPAQUE(number);
	return &tables->rules[number & (MAX_RULES - 1)];
}

/* Two short loops, one within the other, cost the verifier far less than one long one. */
WALK_FUNCTION int walk_round(void)
{
	for (int i = 0; i < STEPS_PER_ROUND; i++) {
		int stop = walk_step();

		if (stop)
			return stop;
	}
	return STOP_NOT_YET;
}

static __always_inline int walk_to_end(void)
{
	for (int i = 0; i <= MAX_NATIVE_STEPS / STEPS_PER_ROUND; i++) {
		int stop = walk_round();

		if (stop)
			return stop;
	}
	return STOP_TOO_DEEP;
}
