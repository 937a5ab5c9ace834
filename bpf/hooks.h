/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The programs beside the event sources. User space loads each of them with one sampler only. */
#pragma once

#include "task.h"
#include "vma.h"

#define BPF_COMMAND_TEST_RUN 10

/* Follows a selected process's descendants, which stay selected when their parent ends. */
SEC("raw_tp/sched_process_fork")
int follow_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *child = (void *)context->args[1];
	__u32 pid = BPF_CORE_READ(child, pid), nothing = 0;
	__u64 key = SELECTED_PID | (__u32)task_local_id((__u64)child);

	if (pid != BPF_CORE_READ(child, tgid))
		return 0;
	/* Whoever had this number before is gone. */
	if (selection_entry(key))
		bpf_map_delete_elem(&selected, &key);
	key = SELECTED_DESCENDANT | pid;
	if (!task_is_selected_process(context->args[0])) {
		if (selection_entry(key))
			bpf_map_delete_elem(&selected, &key);
	} else if (bpf_map_update_elem(&selected, &key, &nothing, BPF_ANY)) {
		count_table_full();
	}
	return 0;
}

SEC("raw_tp/sched_process_free")
int forget_process(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (void *)context->args[0];
	__u64 key = SELECTED_DESCENDANT | (__u32)BPF_CORE_READ(task, pid);

	bpf_map_delete_elem(&selected, &key);
	return 0;
}

/* Whether the registers of the running bpf() call lie that far into the task's kernel stack. */
WALK_FUNCTION int registers_are_at(__u32 offset)
{
	struct saved_registers *saved = BPF_CORE_READ(current_task(), stack) + offset;

	return read_kernel_word(&SAVED_SYSTEM_CALL(saved)) == SYSTEM_CALL_BPF &&
	       (__u32)read_kernel_word(&SAVED_ARGUMENT_0(saved)) == BPF_COMMAND_TEST_RUN;
}

static __always_inline void calibrate(struct calibration *calibration)
{
	struct pid *pid = BPF_CORE_READ(current_task(), thread_pid);
	struct upid *upid = upid_at(pid, BPF_CORE_READ(pid, level));

	calibration->pid_level = BPF_CORE_READ(pid, level);
	calibration->pid_namespace = (__u64)BPF_CORE_READ(upid, ns);
	/* The stack's size and padding depend on the kernel's configuration, which BTF does not
	 * hold. */
	for (__u32 i = 0; i < 8; i++) {
		__u32 offset = (16384U << i / 2) - i % 2 * 16 - bpf_core_type_size(struct pt_regs);

		if (registers_are_at(offset)) {
			calibration->registers_offset = offset;
			return;
		}
	}
}

/*
 * Run by the daemon on itself: gives the name of a kernel address, or the key of the file that it
 * has mapped at one of its own. It is given a scratch space that belongs to no CPU, so that it
 * disturbs no sample.
 */
SEC("raw_tp")
int probe(struct bpf_raw_tracepoint_args *context)
{
	struct common_tables *tables = common_tables();
	__u64 address = context->args[0], slot = context->args[1];
	struct scratch *scratch = array_at(&scratches, slot);

	if (!tables || !scratch)
		return 0;
	if ((__s64)address < 0) {
		static const char format[] = "%ps";

		if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_snprintf))
			bpf_snprintf(tables->probe.name, sizeof(tables->probe.name), format,
				     &address, sizeof(address));
		return 0;
	}
	if (!tables->calibration.registers_offset)
		calibrate(&tables->calibration);
	scratch->slot = slot;
	scratch->mm = (__u64)BPF_CORE_READ(current_task(), mm);

	struct vm_area_struct *vma = vma_find(scratch, address);

	file_key_read(BPF_CORE_READ(vma, vm_file), &tables->probe.key);
	tables->probe.start = BPF_CORE_READ(vma, vm_start);
	return 0;
}
