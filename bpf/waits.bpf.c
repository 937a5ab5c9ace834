/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Where threads wait. A stack can be walked only while its thread runs, so before the wait's length
 * is known. Each wait is therefore kept by the length of the thread's recent ones, and that chance
 * weighs its head. The rest of a long wait counts once: if it was not kept, the scan finds it.
 */
#include "sample.h"
#include "thinning.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_NOLOAD 0x400
#define TASK_DEAD 0x80
#define SHORTEST_GUESS_NS 20000ULL

struct thread {
	__u64 since_ns; /* 0 while it runs */
	__u64 woken_ns;
	__u64 usual_ns;
	__u32 reported_as; /* its ID in the sample of this wait, if there is one */
	__u32 padding;
};

DEFINE_MAP(threads, BPF_MAP_TYPE_HASH, 0, __u32, struct thread);

static __always_inline __u32 task_state(struct task_struct *task)
{
	struct task_struct___5_10 *old = (void *)task;

	return bpf_core_field_exists(task->__state) ? BPF_CORE_READ(task, __state)
						    : BPF_CORE_READ(old, state);
}

static __always_inline __u8 thread_state(__u32 state)
{
	if (!state)
		return STATE_RUNNABLE;
	return state & TASK_UNINTERRUPTIBLE && !(state & TASK_NOLOAD) ? STATE_UNINTERRUPTIBLE
								      : STATE_SLEEPING;
}

/* Kernel threads are left out: their waits for work would drown all others. */
WALK_FUNCTION int thread_add(__u64 task_address, __u64 since_ns)
{
	struct task_struct *task = (void *)task_address;
	struct thread fresh = { .since_ns = since_ns, .usual_ns = WAIT_HEAD_NS };
	__u32 id = BPF_CORE_READ(task, pid);

	if (BPF_CORE_READ(task, flags) & (PF_KTHREAD | PF_EXITING) ||
	    !task_is_selected(task_address))
		return 0;
	if (bpf_map_update_elem(&threads, &id, &fresh, BPF_NOEXIST) == 0)
		return 1;
	count_table_full();
	return 0;
}

static __always_inline struct thread *thread_find(struct task_struct *task)
{
	__u32 id = BPF_CORE_READ(task, pid);

	return id ? bpf_map_lookup_elem(&threads, &id) : 0;
}

static __always_inline void report_end(struct thread *thread, __u64 end_ns)
{
	struct wait_end_record record = { .header = { .type = RECORD_WAIT_END, .time_ns = end_ns },
					  .since_ns = thread->since_ns,
					  .woken_ns = thread->woken_ns,
					  .thread_id = thread->reported_as };

	/* If this is lost, the thread's next wait sends an end without a beginning. */
	if (ring_send(&record, sizeof(record), 0))
		count_table_full();
	else
		thread->reported_as = 0;
}

WALK_FUNCTION int wait_end(__u64 task_address)
{
	struct thread *thread = thread_find((void *)task_address);

	if (!thread || !thread->since_ns)
		return 0;
	__u64 now = bpf_ktime_get_ns(), length = now - thread->since_ns;

	if (thread->reported_as)
		report_end(thread, now);
	thread->usual_ns =
		(thread->usual_ns * 3 + (length < WAIT_HEAD_NS ? length : WAIT_HEAD_NS)) / 4;
	thread->since_ns = 0;
	return 0;
}

/* Gives 1 when it has begun a sample. */
WALK_FUNCTION int wait_begin(__u32 preempted)
{
	struct task_struct *task = current_task();
	struct thread *thread = thread_find(task);
	__u32 state = task_state(task);

	if (!thread && (!BPF_CORE_READ(task, pid) || !thread_add((__u64)task, 0) ||
			!(thread = thread_find(task))))
		return 0;
	/* Its last end was lost, or the scan took it for waiting just as it began to run. */
	if (thread->reported_as)
		report_end(thread, thread->since_ns);
	if (state & TASK_DEAD) {
		__u32 id = BPF_CORE_READ(task, pid);

		bpf_map_delete_elem(&threads, &id);
		return 0;
	}

	__u64 now = bpf_ktime_get_ns(), guess = thread->usual_ns + SHORTEST_GUESS_NS;
	__u64 weight = thin_at(guess, now);
	struct sample_record *sample = weight && task_is_selected((__u64)task) ? sample_begin() : 0;

	thread->since_ns = now;
	thread->woken_ns = 0;
	if (!sample)
		return 0;
	sample->flags = SAMPLE_WAIT | SAMPLE_HOOKED;
	sample->state = thread_state(preempted ? 0 : state);
	sample->address = now;
	sample->value = weight;
	sample->size = guess;
	thread->reported_as = sample->thread_id;
	return 1;
}

SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *context)
{
	wait_end(context->args[2]);
	if (!wait_begin((__u8)context->args[0]))
		return 0;
	struct walk_space *space = walk_space();

	if (space)
		sample_add_kernel_stack(context, &space->sample);
	if (sample_finish()) {
		struct thread *thread = thread_find(current_task());

		if (thread) /* which leaves it to the scan */
			thread->reported_as = 0;
	}
	return 0;
}

SEC("raw_tp/sched_wakeup")
int on_wakeup(struct bpf_raw_tracepoint_args *context)
{
	struct thread *thread = thread_find((void *)context->args[0]);

	if (thread && thread->reported_as && !thread->woken_ns)
		thread->woken_ns = bpf_ktime_get_ns();
	return 0;
}

/* Samples the threads that wait unreported: since before the start, or for longer than a head. */
SEC("iter/task")
int scan(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task || BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) ||
	    bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >
		    bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 2)
		return 0;
	/* As a plain number, which a global function takes. */
	__u64 address = read_kernel_word(&task);
	int is_new = !thread_find(task) && thread_add(address, BPF_CORE_READ(task, start_time));
	struct thread *thread = thread_find(task);
	__u64 since = thread ? thread->since_ns : 0;

	if (!thread || !since || thread->reported_as ||
	    (!is_new && bpf_ktime_get_ns() - since < WAIT_HEAD_NS) || !task_is_selected(address))
		return 0;
	struct sample_record *sample = sample_begin_for((void *)address);

	if (!sample)
		return 0;
	sample->flags = SAMPLE_WAIT | SAMPLE_REMOTE;
	sample->state = thread_state(task_state(task));
	sample->address = since;
	sample->value = is_new;
	sample->size = 1;
	if (settings.kernel_stacks) {
		long size =
			bpf_get_task_stack(task, sample + 1, MAX_KERNEL_FRAMES * sizeof(__u64), 0);

		sample->word_count = sample->kernel_words = size > 0 ? size / sizeof(__u64) : 0;
	}

	int stop = sample_start_walk(address);
	__u32 id = sample->thread_id;

	sample->stop = stop ?: STOP_COLD;
	if (sample_send(stop ? 0 : cold_pack(0)))
		return 0;
	thread->reported_as = id;
	/* It ran meanwhile, and nobody was there to say so. */
	if (*(volatile __u64 *)&thread->since_ns != since) {
		struct thread ended = { .since_ns = since, .reported_as = id };

		thread->reported_as = 0;
		report_end(&ended, bpf_ktime_get_ns());
	}
	return 0;
}
