/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Takes one sample of the current task. An event source includes this file and calls
 * sample_begin(), sets the sample's value, and calls sample_finish().
 */
#pragma once

#include "cold.h"
#include "facts.h"
#include "hooks.h"
#include "walk.h"

char program_license[] SEC("license") = "Dual BSD/GPL";

/* User space drains on a timer; a ring that is fuller than this share wakes it early. */
#define RING_WAKE_DIVISOR 8

static __always_inline long ring_send(void *record, __u64 size, int urgent)
{
	int filling = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >
		      settings.ring_size / RING_WAKE_DIVISOR;

	return bpf_ringbuf_output(&ring, record, size,
				  urgent || filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* Claims this CPU's scratch space and says whose sample it is. Gives 0 after counting a loss. */
WALK_FUNCTION int sample_open(__u64 task_address)
{
	struct task_struct *task = (void *)task_address;
	struct scratch *scratch = this_scratch();

	if (!scratch)
		return 0;
	__sync_fetch_and_add(&scratch->counters.taken, 1);
	/* Programs on uprobes can preempt each other. Linux 5.10 has no exchange, only this add. */
	__sync_fetch_and_add(&scratch->busy, 1);
	if (*(volatile __u32 *)&scratch->busy != 1) {
		__sync_fetch_and_add(&scratch->busy, -1);
		__sync_fetch_and_add(&scratch->counters.lost_busy, 1);
		return 0;
	}

	struct sample_record *sample = &scratch->space.sample;
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct mm_struct *mm = BPF_CORE_READ(task, mm);

	*sample = (struct sample_record){ .count = 1,
					  .stop = STOP_WHOLE,
					  .interpreter_stop = STOP_WHOLE };
	header_fill_of(&sample->header, RECORD_SAMPLE, task, leader);
	BPF_CORE_READ_INTO(&sample->process_name, leader, comm);
	if (task == leader) {
		__builtin_memcpy(sample->thread_name, sample->process_name, TASK_NAME_SIZE);
		sample->thread_id = sample->header.process.pid;
	} else {
		BPF_CORE_READ_INTO(&sample->thread_name, task, comm);
		sample->thread_id = task_local_id(task_address);
	}
	sample->owner = task_owner(task, mm);
	scratch->leader = (__u64)leader;
	/* In the middle of an exec the memory is the new program's, and the rest is the old one's.
	 */
	scratch->mm = mm && BPF_CORE_READ(mm, start_code) ? (__u64)mm : 0;
	scratch->slot = bpf_get_smp_processor_id();
	scratch->urgent = 0;
	facts_announce();
	return 1;
}

static __always_inline struct sample_record *sample_begin_for(struct task_struct *task)
{
	struct walk_space *space = sample_open((__u64)task) ? walk_space() : 0;

	if (!space)
		return 0;
	WALK_OPAQUE(space);
	return &space->sample;
}

static __always_inline struct sample_record *sample_begin(void)
{
	return sample_begin_for(current_task());
}

static __always_inline const struct runtime_record *runtime_of(__u32 pid, __u64 start_ns)
{
	const struct runtime_record *record = bpf_map_lookup_elem(&runtimes, &pid);

	return record && record->start_ns == start_ns ? record : 0;
}

/* Loads the process's runtime record, or its parent's if it is a fork that has none yet. */
WALK_FUNCTION int sample_find_runtime(void)
{
	struct scratch *scratch = this_scratch();

	if (!scratch)
		return 0;
	struct walk_space *space = &scratch->space;
	struct task_struct *leader = (void *)scratch->leader;
	const struct record_header *header = &space->sample.header;
	const struct runtime_record *record =
		runtime_of(header->host_pid, header->process.start_ns);
	struct walk *walk = &space->walk;

	if (!record && BPF_CORE_READ(leader, flags) & PF_FORKNOEXEC) {
		struct task_struct *parent = BPF_CORE_READ(leader, real_parent, group_leader);

		record = runtime_of(BPF_CORE_READ(parent, tgid),
				    BPF_CORE_READ(parent, start_boottime));
	}
	walk->runtime.kind = RUNTIME_NONE;
	walk->runtime.code_start = walk->runtime.code_end = 0;
	space->knowledge = RUNTIME_UNASKED;
	if (!record || record->exec_count != space->sample.header.process.exec_count)
		return 0;
	space->knowledge = RUNTIME_ABSENT;
	if (record->kind != RUNTIME_NONE) {
		space->knowledge = RUNTIME_SEEN;
		walk->runtime = *record;
		space->sample.runtime = record->kind;
		__builtin_memset(walk->scratch, 0, sizeof(walk->scratch));
	}
	return 0;
}

/* Puts the walk at the task's user registers. Gives a stop when there is nothing to walk. */
WALK_FUNCTION int sample_start_walk(__u64 task_address)
{
	struct task_struct *task = (void *)task_address;
	struct scratch *scratch = this_scratch();

	if (!scratch)
		return STOP_UNREADABLE;
	const struct saved_registers *saved = &scratch->saved;
	struct walk *walk = &scratch->space.walk;

	if (!scratch->mm || BPF_CORE_READ(task, flags) & (PF_KTHREAD | PF_EXITING))
		return STOP_WHOLE;
	if (bpf_probe_read_kernel(&scratch->saved, sizeof(*saved), task_registers(task)))
		return STOP_UNREADABLE;
	if (SAVED_IS_32_BIT(saved))
		return STOP_32_BIT;
	if (!SAVED_PC(saved)) /* a worker of io_uring or vhost, which never runs in user space */
		return STOP_WHOLE;

#ifdef ARCH_X86
	__u64 *to = walk->registers;

	to[0] = saved->ax, to[1] = saved->dx, to[2] = saved->cx, to[3] = saved->bx;
	to[4] = saved->si, to[5] = saved->di, to[6] = saved->bp, to[7] = saved->sp;
	to[8] = saved->r8, to[9] = saved->r9, to[10] = saved->r10, to[11] = saved->r11;
	to[12] = saved->r12, to[13] = saved->r13, to[14] = saved->r14, to[15] = saved->r15;
	to[ARCH_PC] = saved->ip;
	walk->thread_pointer = BPF_CORE_READ(task, thread.fsbase);
#else
	__builtin_memcpy(walk->registers, saved, sizeof(walk->registers));
	walk->thread_pointer = BPF_CORE_READ(task, thread.uw.tp_value);
#endif
	walk_from_registers(walk);
	scratch->window_start = 1;
	scratch->space.mapping.end = 0;
	scratch->space.in_runtime = 0;
	check_recent_mappings(scratch);
	return STOP_NOT_YET;
}

/* Walks the current task's user stack. Gives the number of bytes that follow the sample's words. */
WALK_FUNCTION int sample_walk(void)
{
	struct walk_space *space = walk_space();

	if (!space)
		return 0;
	int stop = sample_start_walk((__u64)current_task());

	if (!stop) {
		sample_find_runtime();
		space->frame_count = 0;
		space->frame_limit = MAX_FRAMES;
		space->sample.interpreter_stop = runtime_walk_interpreter(space->walk.runtime.kind);
		if (space->frame_count)
			space->frame_limit = MAX_NATIVE_STEPS;
		stop = walk_to_end();
	}
	space->sample.stop = stop;
	return stop == STOP_COLD ? cold_pack(1) : 0;
}

static __always_inline void sample_add_kernel_stack(void *context, struct sample_record *sample)
{
	if (!settings.kernel_stacks)
		return;
	long size = bpf_get_stack(context, sample + 1, MAX_KERNEL_FRAMES * sizeof(__u64), 0);

	sample->word_count = sample->kernel_words = size > 0 ? size / sizeof(__u64) : 0;
}

/* Tells a live view that the current process holds, or has let go of, some memory. */
WALK_FUNCTION int send_memory_record(__u32 type, __u64 address, __u64 size)
{
	struct task_struct *task = current_task();
	struct memory_record record = { .address = address,
					.size = size,
					.thread_id = task_local_id((__u64)task) };

	header_fill(&record.header, type, task);
	if (ring_send(&record, sizeof(record), 0))
		count_table_full();
	return 0;
}

/* Sends the sample with `extra` bytes after its words, and gives the scratch space back. Gives 1 if
 * it was lost. */
WALK_FUNCTION int sample_send(__u32 extra)
{
	struct scratch *scratch = this_scratch();

	if (!scratch)
		return 0;
	struct sample_record *sample = &scratch->space.sample;
	__u64 size = sizeof(*sample) + sample->word_count * sizeof(__u64) + extra;

	WALK_OPAQUE(size);
	int lost = size > sizeof(*sample) + RECORD_ROOM ||
		   ring_send(sample, size, (int)scratch->urgent);

	scratch->counters.lost_ring_full += lost;
	scratch->counters.run_ns += bpf_ktime_get_ns() - sample->header.time_ns;
	__sync_fetch_and_add(&scratch->busy, -1);
	return lost;
}

static __always_inline int sample_finish(void)
{
	return sample_send(sample_walk());
}
