/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The maps of every sampler. User space sets the sizes that are 1 here, or supplies the map. */
#pragma once

#include "kernel.h"
#include "step.h"

#define RECENT_MAPPINGS 8
#define RECENT_PROCESSES 16
#define NEAR_RULES_BITS 9
#define STACK_WINDOW 512
#define MAPLE_NODE_WORDS 32
#define SEEN_FRAME_SLOTS 32768
#define SEEN_PROCESS_SLOTS 4096
/* A cold sample's state and stack follow its last word, and may run past the array of words. */
#define SCRATCH_TAIL_SIZE (32 * 1024)

struct vma_search {
	__u64 node; /* where the search is */
	__u64 vma;  /* what it found, or 0 */
	__u64 last; /* the last address for which it would have ended the same way */
	__u64 words[MAPLE_NODE_WORDS];
};

struct thinning {
	__u64 window;
	__u32 kept, level;
};

/* The mappings that a process's last samples were in, and what they were found under. */
struct recent_mappings {
	__u64 mm, start_ns, files_version;
	__u32 exec_count, mappings_version;
	__u64 count;
	struct code_mapping mappings[RECENT_MAPPINGS];
};

struct scratch {
	struct sampler_counters counters;
	struct thinning thinning;
	__u32 busy;
	__u32 urgent;     /* user space should be woken for this sample */
	__u64 leader, mm; /* of the task that is sampled */
	__u64 copies_paid_until_ns;
	__u64 next_listed;
	__u32 recent_place;
	__u32 slot; /* its own index, since global functions take no pointers */
	struct vma_search search;
	struct saved_registers saved;
	__u64 window_start; /* 1 when the window holds nothing */
	__u64 window[STACK_WINDOW / sizeof(__u64)];
	struct recent_mappings recent[RECENT_PROCESSES];
	/* One page in front of the shared cache, in which nearly every frame misses the TLB. */
	__u64 near_rules[1 << NEAR_RULES_BITS];
	struct walk_space space;
	/* These records are sent before the stack is copied over them. */
	union {
		__u8 tail[SCRATCH_TAIL_SIZE];
		struct facts_record facts;
		struct mappings_record listing;
	};
};

/* Hashes of what user space has been told of. A collision only makes the sampler tell it again. */
struct seen {
	__u64 processes[SEEN_PROCESS_SLOTS];
	__u16 frames[SEEN_FRAME_SLOTS];
};

#define DEFINE_MAP(name, map_type, flags, key_type, value_type) \
	struct {                                                \
		__uint(type, map_type);                         \
		__uint(map_flags, flags);                       \
		__uint(max_entries, 1);                         \
		__uint(key_size, sizeof(key_type));             \
		__uint(value_size, sizeof(value_type));         \
	} name SEC(".maps")

/* Shared by all samplers. */
DEFINE_MAP(common, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, __u32, struct common_tables);
DEFINE_MAP(arena, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, __u32, struct row_block);
DEFINE_MAP(files, BPF_MAP_TYPE_HASH, 0, struct file_key, struct file_entry);
DEFINE_MAP(pages, BPF_MAP_TYPE_HASH, 0, __u64, struct page_entry);
DEFINE_MAP(runtimes, BPF_MAP_TYPE_HASH, 0, __u32, struct runtime_record);
/* Shared by a recording's samplers. */
DEFINE_MAP(selected, BPF_MAP_TYPE_HASH, 0, __u64, __u32);
/* The sampler's own. A per-CPU map could not hold a value as large as the scratch space. */
DEFINE_MAP(scratches, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, __u32, struct scratch);
DEFINE_MAP(seen, BPF_MAP_TYPE_ARRAY, 0, __u32, struct seen);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1);
} ring SEC(".maps");

const volatile struct sampler_settings settings SEC(".rodata.settings");

static __always_inline void *array_at(void *map, __u32 index)
{
	return bpf_map_lookup_elem(map, &index);
}

static __always_inline struct scratch *this_scratch(void)
{
	return array_at(&scratches, bpf_get_smp_processor_id());
}

static __always_inline struct common_tables *common_tables(void)
{
	return array_at(&common, 0);
}

static __always_inline void count_table_full(void)
{
	struct scratch *scratch = this_scratch();

	if (scratch)
		__sync_fetch_and_add(&scratch->counters.table_full, 1);
}

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}
