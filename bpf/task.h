/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Who a task is, and whether the recording selects it. */
#pragma once

#include "maps.h"

#define MAX_CGROUP_ANCESTORS 32

static __always_inline struct upid *upid_at(struct pid *pid, __u64 level)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       level * bpf_core_type_size(struct upid);
}

/* The task's number in the daemon's PID namespace; 0 when it has none there. */
WALK_FUNCTION int task_local_id(__u64 task_address)
{
	struct task_struct *task = (void *)task_address;
	const struct common_tables *tables = common_tables();

	if (!tables || !tables->calibration.pid_level)
		return BPF_CORE_READ(task, pid);
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *upid = upid_at(pid, tables->calibration.pid_level);

	if (BPF_CORE_READ(pid, level) < tables->calibration.pid_level ||
	    (__u64)BPF_CORE_READ(upid, ns) != tables->calibration.pid_namespace)
		return 0;
	return BPF_CORE_READ(upid, nr);
}

/* Its uid, if it has only one and may be dumped. */
static __always_inline __u32 task_owner(struct task_struct *task, struct mm_struct *mm)
{
	const struct cred *cred = BPF_CORE_READ(task, real_cred);
	struct mm_struct___6_18 *newer = (void *)mm;
	__u32 uid = BPF_CORE_READ(cred, uid.val);
	__u64 dumpable;

	if (bpf_core_field_exists(task->exec_state))
		dumpable = BPF_CORE_READ(task, exec_state, dumpable);
	else if (bpf_core_field_exists(newer->flags))
		dumpable = read_kernel_word(&newer->flags) & 3;
	else
		dumpable = BPF_CORE_READ(mm, flags) & 3;
	if (!mm || dumpable != TASK_DUMPABLE_OWNER || uid != BPF_CORE_READ(cred, euid.val) ||
	    uid != BPF_CORE_READ(cred, suid.val))
		return NO_OWNER;
	return uid;
}

static __always_inline struct kernfs_node *kernfs_parent(struct kernfs_node *node)
{
	struct kernfs_node___5_10 *old = (void *)node;

	if (bpf_core_field_exists(node->__parent))
		return BPF_CORE_READ(node, __parent);
	return BPF_CORE_READ(old, parent);
}

static __always_inline __u32 *selection_entry(__u64 key)
{
	return bpf_map_lookup_elem(&selected, &key);
}

WALK_FUNCTION int task_is_selected_process(__u64 task_address)
{
	struct task_struct *task = (void *)task_address;

	if (selection_entry(SELECTED_DESCENDANT | (__u32)BPF_CORE_READ(task, tgid)))
		return 1;
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	const __u32 *waits_for_exec =
		selection_entry(SELECTED_PID | (__u32)task_local_id((__u64)leader));

	return waits_for_exec && !(*waits_for_exec && BPF_CORE_READ(leader, flags) & PF_FORKNOEXEC);
}

WALK_FUNCTION int task_is_selected(__u64 task_address)
{
	struct task_struct *task = (void *)task_address;

	if (!settings.by_process && !settings.by_cgroup)
		return task_local_id(task_address) != 0; /* the idle tasks are number 0 */
	if (settings.by_process && task_is_selected_process(task_address))
		return 1;
	if (!settings.by_cgroup || !task_local_id(task_address))
		return 0;

	struct kernfs_node *node = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn);

	for (int i = 0; i < MAX_CGROUP_ANCESTORS && node; i++, node = kernfs_parent(node))
		if (selection_entry(SELECTED_CGROUP | BPF_CORE_READ(node, id)))
			return 1;
	return 0;
}

static __always_inline void header_fill_of(struct record_header *header, __u32 type,
					   struct task_struct *task, struct task_struct *leader)
{
	header->type = type;
	header->host_pid = BPF_CORE_READ(task, tgid);
	header->process.start_ns = BPF_CORE_READ(leader, start_boottime);
	header->process.pid = task_local_id((__u64)leader);
	header->process.exec_count = BPF_CORE_READ(task, self_exec_id);
	header->time_ns = bpf_ktime_get_ns();
}

static __always_inline void header_fill(struct record_header *header, __u32 type,
					struct task_struct *task)
{
	header_fill_of(header, type, task, BPF_CORE_READ(task, group_leader));
}

/* Where the kernel keeps the registers with which the task last left user space. */
static __always_inline struct saved_registers *task_registers(struct task_struct *task)
{
	const struct common_tables *tables = common_tables();

	return tables ? BPF_CORE_READ(task, stack) + tables->calibration.registers_offset : 0;
}
