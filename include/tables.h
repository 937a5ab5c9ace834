/* The tables that user space fills and every sampler reads. */
#pragma once

#include "rule.h"

/* Names a file's content. Under overlayfs it describes the underlying file, unlike stat(). */
struct file_key {
	__u64 inode, size, mtime_ns;
	__u32 device, generation;
};

enum code_kind {
	CODE_ELF,
	CODE_GENERATED, /* anonymous or shared memory, or a file that is not ELF */
	CODE_UNREADABLE,
	CODE_VDSO, /* in a list of mappings only */
};

#define VDSO_FILE_ID 1
#define FILE_ID_BITS 20
#define FILE_OFFSET_BITS 40

struct file_entry {
	__u32 id;
	__u16 kind;    /* enum code_kind */
	__u16 runtime; /* enum runtime_kind, when the file is a runtime's own */
};

/* A place in a file, in 60 bits. Shifted by CODE_PAGE_SHIFT, it is the key of its page. */
#define CODE_POINT(file_id, offset) ((__u64)(file_id) << FILE_OFFSET_BITS | (offset))
#define CODE_POINT_FILE(point) ((__u32)((point) >> FILE_OFFSET_BITS) & ((1U << FILE_ID_BITS) - 1))
#define CODE_POINT_OFFSET(point) ((point) & ((1ULL << FILE_OFFSET_BITS) - 1))

/*
 * A page's rows are one run in the arena. The word before them holds the run's serial number; it is
 * cleared before the run is reused, and a reader checks it after its search.
 */
struct page_entry {
	__u32 first, count, serial;
};

#define ROW(offset_in_page, rule) ((__u32)(offset_in_page) << 16 | (rule))
#define ROW_OFFSET(row) ((row) >> 16)
#define ROW_RULE(row) ((row)&0xffff)
#define ROWS_PER_BLOCK 1024

struct row_block {
	__u32 rows[ROWS_PER_BLOCK];
};

/* Rule 0 is RULE_NONE. */
#define MAX_RULES 16384

/*
 * The caches from code point to rule, of 2^bits words. The slot implies the point's low bits, so
 * that the rest and the rule fit one word, which all CPUs can share without a lock.
 */
#define RULE_CACHE_BITS 16
#define RULE_CACHE_SLOTS (1U << RULE_CACHE_BITS)
#define RULE_CACHE_SLOT(point, bits)                                              \
	((__u32)((point) ^ (((point) >> (bits)) * 0x9e3779b97f4a7c15ULL) >> 40) & \
	 ((1U << (bits)) - 1))

/* What the probe program learns by looking at the daemon itself. */
struct calibration {
	__u64 pid_namespace; /* the kernel's pointer to the daemon's */
	__u32 pid_level;
	/* From a task's kernel stack to its user registers; 0 if not found. */
	__u32 registers_offset;
	__u64 is_blind; /* the walk of the mappings gives wrong answers here, so every sample is
			   cold */
};

/* The probe's answer about an address of the daemon's, or of the kernel's. */
struct probe_answer {
	struct file_key key;
	__u64 start; /* of the mapping; 0 when none was found */
	char name[256];
};

/* One value, so that a sampler reaches all of it with one look-up. */
struct common_tables {
	struct calibration calibration;
	/* Changes with the map of files, so that no sampler keeps an old answer. */
	__u64 files_version;
	/* Changes when rules or files are numbered anew, which voids the samplers' own caches. */
	__u64 rule_salt;
	struct probe_answer probe;
	__u64 rule_cache[RULE_CACHE_SLOTS];
	struct unwind_rule rules[MAX_RULES];
};

/* Keys of a recording's selection: a kind, and a number below it. */
#define SELECTED_DESCENDANT (1ULL << 62) /* by the host's PID; kept by the fork and free hooks */
#define SELECTED_PID (2ULL << 62) /* by the daemon's PID; the value is 1 to wait for an exec */
#define SELECTED_CGROUP (3ULL << 62)

enum counting {
	COUNTING_TIME,    /* a timer: the period is in nanoseconds */
	COUNTING_EACH,    /* every occurrence calls the program */
	COUNTING_PERIODS, /* the hardware calls it after so many */
};

/* Fixed before a sampler is loaded. */
struct sampler_settings {
	__u64 period;            /* in the event's unit: what a sample stands for, at least */
	__u32 system_call;       /* the one that is traced, + 1 */
	__u32 samples_per_level; /* see thinning.h */
	__u64 ring_size;
	__u8 by_process, by_cgroup;
	__u8 kernel_stacks;
	__u8 page_shift;
	__u8 counting;
	__u8 follows_releases;
	__u8 state; /* that a timer gives its samples */
	__u8 padding;
};
