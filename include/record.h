/* What a sampler writes to its ring. */
#pragma once

#include "tables.h"
#include "walk_state.h"

#define TASK_NAME_SIZE 16

enum record_type {
	RECORD_SAMPLE,
	RECORD_FACTS,
	RECORD_MAPPINGS,
	RECORD_HOLD,
	RECORD_RELEASE,
	RECORD_WAIT_END,
	RECORD_POKE, /* only a header: the source has something to tend to */
};

/* One program in one process: neither a reused PID nor an exec keeps it. */
struct process_key {
	__u64 start_ns;
	__u32 pid; /* in the daemon's PID namespace */
	__u32 exec_count;
};

struct record_header {
	__u32 type;
	__u32 host_pid; /* the key of the runtimes' records */
	struct process_key process;
	__u64 time_ns;
};

/* The top four bits of a stack's word say what it is. */
enum word_kind {
	WORD_CODE_POINT = 1,
	WORD_ADDRESS, /* in generated code */
	WORD_MANAGED, /* these three hold a tag, and two more words follow */
	WORD_INTERPRETED,
	WORD_INTERPRETED_ENTRY,
};

#define WORD_KIND_SHIFT 60
#define WORD(kind, value) ((__u64)(kind) << WORD_KIND_SHIFT | (value))
#define WORD_KIND(word) ((word) >> WORD_KIND_SHIFT)
#define WORD_VALUE(word) ((word) & ((1ULL << WORD_KIND_SHIFT) - 1))
#define MANAGED_WORDS 3
#define WORD_LENGTH(word) (WORD_KIND(word) >= WORD_MANAGED ? MANAGED_WORDS : 1)

#define MAX_KERNEL_FRAMES 127
#define MAX_STACK_WORDS 5376
#define NO_OWNER 0xffffffffU

/* Its address is not known yet; the thread's next RECORD_HOLD gives it. */
#define SAMPLE_AWAITS_ADDRESS 1
/* No RECORD_HOLD comes until its caller's next instruction is probed. */
#define SAMPLE_NEEDS_RETURN_PROBE 2
/* A wait began at `address`. Its first WAIT_HEAD_NS count `value` / `size` times. */
#define SAMPLE_WAIT 4
/* Taken of a thread that was not running: user space walks its stack where it lies. */
#define SAMPLE_REMOTE 8
/* Its kernel stack begins inside the hook that took it. */
#define SAMPLE_HOOKED 16

#define WAIT_HEAD_NS 10000000ULL

/* Followed by its words: kernel addresses, the interpreter's frames, then the walk's. */
struct sample_record {
	struct record_header header;
	__u64 value, count; /* what the sample stands for */
	/* For a live view: the memory that it holds, and what that stands for. Or see SAMPLE_WAIT.
	 */
	__u64 address, size, live_value;
	__u64 flags;
	char process_name[TASK_NAME_SIZE], thread_name[TASK_NAME_SIZE];
	__u32 thread_id;
	__u32 owner; /* a uid, or NO_OWNER */
	__u16 kernel_words, word_count;
	__u8 stop, interpreter_stop; /* enum walk_stop */
	__u8 runtime;                /* enum runtime_kind, as far as the sampler knew */
	__u8 state;                  /* enum thread_state */
};

enum thread_state {
	STATE_UNSAID,
	STATE_RUNNING,
	STATE_SLEEPING,
	STATE_UNINTERRUPTIBLE,
	STATE_RUNNABLE,
	STATE_COUNT,
};

/* After the words of a sample that stopped with STOP_COLD; followed by the copy of the stack. */
struct cold_state {
	__u64 pc, sp, fp, lr, base, thread_pointer;
	__u64 scratch[RUNTIME_SCRATCH_WORDS];
	__u64 registers[ARCH_REGISTER_COUNT];
	__u64 interrupted;
	__u64 copy_start, copy_size;
	__u64 stack_end; /* of the mapping that holds the stack */
};

#define MAX_STACK_COPY (64 * 1024U)

/* Sent before a cold sample: the process's executable mappings, the one that was missed first. */
#define MAX_LISTED_MAPPINGS 128

struct listed_mapping {
	__u64 start, end, offset;
	struct file_key key;
	__u8 kind; /* CODE_ELF for any private mapping of a file */
	char name[63];
};

struct mappings_record {
	struct record_header header;
	__u32 count;
	__u32 complete;
	struct listed_mapping mappings[MAX_LISTED_MAPPINGS]; /* only `count` are sent */
};

/* Sent before a process's first sample in each epoch, and when it has changed its cgroup. */
#define FACTS_EPOCH(time_ns) ((time_ns) >> 33)
#define MAX_PID_LEVELS 8
#define MAX_CGROUP_DEPTH 12
#define CGROUP_NAME_SIZE 192

struct pid_level {
	__u64 birth_ns; /* of the namespace's init, since its inode number is reused */
	__u32 inode, pid;
};

struct facts_record {
	struct record_header header;
	char executable[128];
	__u32 level_count, cgroup_depth;
	struct pid_level levels[MAX_PID_LEVELS];         /* the daemon's namespace first */
	char cgroup[MAX_CGROUP_DEPTH][CGROUP_NAME_SIZE]; /* deepest first; only these are sent */
};

/* Memory that a live view begins, or ceases, to hold. */
struct memory_record {
	struct record_header header;
	__u64 address, size;
	__u32 thread_id, padding;
};

/* Of its header, only the type and the time are set. */
struct wait_end_record {
	struct record_header header;
	__u64 since_ns;
	__u64 woken_ns; /* from when it only waited for a CPU, or 0 */
	__u32 thread_id, padding;
};

/* What the iterator over selected processes writes for each. */
struct listed_process {
	__u64 start_ns;
	__u64 code_version; /* changes with an exec, and when code is mapped */
	__u32 pid, padding;
};

/* At the head of each CPU's scratch space, where user space reads it. */
struct sampler_counters {
	__u64 taken;
	__u64 lost_ring_full, lost_busy;
	__u64 run_ns;
	__u64 calls;      /* of the hook, where a guard watches their rate */
	__u64 table_full; /* processes, threads or blocks that could not be followed */
};

_Static_assert(sizeof(struct sample_record) == 128, "shared with BPF");
_Static_assert(sizeof(struct listed_mapping) == 120, "shared with BPF");
