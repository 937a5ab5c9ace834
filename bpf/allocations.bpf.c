/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Samples on uprobes: the malloc family by bytes, and any one function by calls. */
#include "sample.h"
#include "thinning.h"

/* A function of the family that calls another does so within this many bytes of its start. */
#define LONGEST_WRAPPER 2048

enum shape {
	SHAPE_MALLOC,
	SHAPE_WRAPPER, /* it may call another of the family, which must not count again */
	SHAPE_NEW,     /* it may also throw, so its return address is left alone */
};

/* A thread's last call that was sampled or may have another inside it. */
struct call {
	__u64 pc, sp, caller;
	__u64 result_at; /* where posix_memalign() puts the block */
	__u32 shape, sampled;
	__u64 inner_pc; /* of the last function that it called */
};

struct block {
	__u64 address;
	__u64 host_pid;
};

DEFINE_MAP(calls, BPF_MAP_TYPE_LRU_HASH, 0, __u32, struct call);
DEFINE_MAP(blocks, BPF_MAP_TYPE_HASH, 0, struct block, __u32);

static __always_inline void count_call(void)
{
	struct scratch *scratch = this_scratch();

	if (scratch)
		scratch->counters.calls++;
}

static __always_inline struct call *last_call(void)
{
	__u32 thread = bpf_get_current_pid_tgid();

	return bpf_map_lookup_elem(&calls, &thread);
}

static __always_inline __u64 caller_of(const struct saved_registers *registers)
{
#ifdef ARCH_X86
	return walk_read_word(registers->sp);
#else
	return registers->x[ARCH_LR];
#endif
}

static __always_inline int is_inside(const struct call *outer,
				     const struct saved_registers *registers)
{
	if (SAVED_SP(registers) > outer->sp || outer->shape == SHAPE_MALLOC ||
	    SAVED_PC(registers) == outer->pc)
		return 0;
	/* A return probe would have ended the outer call. */
	if (settings.follows_releases && outer->shape == SHAPE_WRAPPER)
		return 1;
	__u64 caller = caller_of(registers);

	return SAVED_SP(registers) == outer->sp
		       ? caller == outer->caller
		       : caller - outer->pc < LONGEST_WRAPPER ||
				 caller - outer->inner_pc < LONGEST_WRAPPER;
}

WALK_FUNCTION int begin_for_block(__u64 size, __u32 shape)
{
	/* A size that no allocator can give would only spoil the totals. */
	__u64 weight = size && !(size >> 46) ? thin(size) : 0;
	struct sample_record *sample = weight ? sample_begin() : 0;

	if (!sample)
		return 0;
	sample->value = sample->live_value = weight;
	sample->count = weight / size;
	sample->size = 1;
	sample->flags =
		SAMPLE_AWAITS_ADDRESS | (shape == SHAPE_NEW ? SAMPLE_NEEDS_RETURN_PROBE : 0);
	return 1;
}

static __always_inline int allocate(const struct saved_registers *registers, __u64 size,
				    __u32 shape, __u64 result_at)
{
	__u32 thread = bpf_get_current_pid_tgid();
	struct call *call = last_call();

	count_call();
	if (call && is_inside(call, registers)) {
		call->inner_pc = shape == SHAPE_MALLOC ? 0 : SAVED_PC(registers);
		return 0;
	}
	int sampled = begin_for_block(size, shape);

	if (call || sampled || shape != SHAPE_MALLOC) {
		struct call made = { SAVED_PC(registers),
				     SAVED_SP(registers),
				     shape == SHAPE_MALLOC ? 0 : caller_of(registers),
				     result_at,
				     shape,
				     sampled };

		if (call)
			*call = made;
		else
			bpf_map_update_elem(&calls, &thread, &made, BPF_ANY);
	}
	return sampled;
}

static __always_inline void release(__u64 address)
{
	struct block block = { address, bpf_get_current_pid_tgid() >> 32 };

	if (settings.follows_releases && bpf_map_lookup_elem(&blocks, &block) &&
	    !bpf_map_delete_elem(&blocks, &block))
		send_memory_record(RECORD_RELEASE, address, 1);
}

/* Linux 5.10 cannot tell a program where it is attached, so each order of arguments has its own. */
#define DEFINE_PROBE(name, sampled)                 \
	SEC("uprobe")                               \
	int name(struct saved_registers *registers) \
	{                                           \
		if (sampled)                        \
			sample_finish();            \
		return 0;                           \
	}

DEFINE_PROBE(on_malloc, allocate(registers, SAVED_ARGUMENT_0(registers), SHAPE_MALLOC, 0))
DEFINE_PROBE(on_new, allocate(registers, SAVED_ARGUMENT_0(registers), SHAPE_NEW, 0))
DEFINE_PROBE(on_calloc,
	     allocate(registers, SAVED_ARGUMENT_0(registers) * SAVED_ARGUMENT_1(registers),
		      SHAPE_WRAPPER, 0))
DEFINE_PROBE(on_aligned, allocate(registers, SAVED_ARGUMENT_1(registers), SHAPE_WRAPPER, 0))
DEFINE_PROBE(on_posix_memalign, allocate(registers, SAVED_ARGUMENT_2(registers), SHAPE_WRAPPER,
					 SAVED_ARGUMENT_0(registers)))
DEFINE_PROBE(on_realloc, (release(SAVED_ARGUMENT_0(registers)),
			  allocate(registers, SAVED_ARGUMENT_1(registers), SHAPE_WRAPPER, 0)))

WALK_FUNCTION int begin_for_call(void)
{
	__u64 weight = thin(1);
	struct sample_record *sample = weight ? sample_begin() : 0;

	count_call();
	if (sample)
		sample->value = sample->count = weight;
	return sample != 0;
}

DEFINE_PROBE(on_function, begin_for_call())

SEC("uprobe")
int on_free(struct saved_registers *registers)
{
	count_call();
	release(SAVED_ARGUMENT_0(registers));
	return 0;
}

static __always_inline int end_call(const struct saved_registers *registers)
{
	struct call *call = last_call();
	__u32 nothing = 0;

	count_call();
	if (!call || SAVED_SP(registers) < call->sp + ARCH_CALL_PUSHES)
		return 0;
	struct block block = { SAVED_RESULT(registers), bpf_get_current_pid_tgid() >> 32 };
	int sampled = call->sampled;

	if (call->result_at)
		block.address = (__u32)block.address ? 0 : walk_read_word(call->result_at);
	*call = (struct call){};
	if (!sampled || !block.address)
		return 0;
	if (bpf_map_update_elem(&blocks, &block, &nothing, BPF_ANY))
		count_table_full();
	else
		send_memory_record(RECORD_HOLD, block.address, 1);
	return 0;
}

/* As a return probe, or as a plain one on the instruction after a call of `new`. */
SEC("uprobe")
int on_return(struct saved_registers *registers)
{
	return end_call(registers);
}

/*
 * Runs at the entry, and at the return too unless the entry gave 1: only sampled calls trap twice.
 * Wrappers cannot do this, since it is their return that tells which calls lay inside them.
 */
SEC("uprobe")
int on_malloc_session(struct saved_registers *registers)
{
	if (bpf_get_func_ip(registers) != SAVED_PC(registers))
		return end_call(registers);
	if (allocate(registers, SAVED_ARGUMENT_0(registers), SHAPE_MALLOC, 0))
		sample_finish();

	const struct call *call = last_call();

	return !call || !call->sampled;
}

/* Probes are attached by PID, so user space has to hear of each new process and program. */
static __always_inline int poke(void)
{
	struct record_header header = { .type = RECORD_POKE };

	if (task_is_selected((__u64)current_task()))
		ring_send(&header, sizeof(header), 1);
	return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
	return poke();
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *child = (void *)context->args[1];

	return BPF_CORE_READ(child, pid) == BPF_CORE_READ(child, tgid) ? poke() : 0;
}

SEC("iter/task")
int list_processes(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task || BPF_CORE_READ(task, pid) != BPF_CORE_READ(task, tgid))
		return 0;
	/* As a plain number, which a global function takes. */
	__u64 address = read_kernel_word(&task);

	if (!BPF_CORE_READ(task, mm) || !task_is_selected(address))
		return 0;
	struct listed_process process = {
		.start_ns = BPF_CORE_READ(task, start_boottime),
		.code_version =
			BPF_CORE_READ(task, self_exec_id) << 40 | BPF_CORE_READ(task, mm, exec_vm),
		.pid = task_local_id(address),
	};

	bpf_seq_write(context->meta->seq, &process, sizeof(process));
	return 0;
}
