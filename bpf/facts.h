/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Tells user space what it needs for a process's labels, while the process is certainly alive. */
#pragma once

#include "task.h"

#define MAX_CGROUP_CONTROLLERS 16

/* Gives the cgroup's depth when it is deeper than `depth`, and keeps it in the search's node. */
WALK_FUNCTION int consider_controller(__u64 set_address, __u32 controller, int depth)
{
	struct css_set *set = (void *)set_address;
	struct scratch *scratch = this_scratch();

	if (!scratch || controller >= bpf_core_field_size(set->subsys) / sizeof(void *))
		return depth;
	struct cgroup_subsys_state *state =
		(void *)read_kernel_word((void *)&set->subsys + controller * sizeof(void *));
	struct cgroup *cgroup = BPF_CORE_READ(state, cgroup);
	int level = BPF_CORE_READ(cgroup, level);

	if (level <= depth)
		return depth;
	scratch->search.node = (__u64)cgroup;
	return level;
}

static __always_inline void add_cgroup(struct scratch *scratch, struct css_set *set)
{
	struct facts_record *facts = &scratch->facts;
	struct cgroup *cgroup = BPF_CORE_READ(set, dfl_cgrp);

	/* Under cgroup v1 everything is at the root of the v2 hierarchy. */
	if (!BPF_CORE_READ(cgroup, level)) {
		scratch->search.node = (__u64)cgroup;
		for (int i = 0, depth = 0; i < MAX_CGROUP_CONTROLLERS; i++)
			depth = consider_controller((__u64)set, i, depth);
		cgroup = (void *)scratch->search.node;
	}

	struct kernfs_node *node = BPF_CORE_READ(cgroup, kn);

	facts->cgroup_depth = 0;
	for (int i = 0; i < MAX_CGROUP_DEPTH; i++) {
		struct kernfs_node *parent = kernfs_parent(node);

		if (!parent)
			break;
		bpf_probe_read_kernel_str(facts->cgroup[i], CGROUP_NAME_SIZE,
					  BPF_CORE_READ(node, name));
		facts->cgroup_depth = i + 1;
		node = parent;
	}
}

static __always_inline void add_pid_levels(struct facts_record *facts, struct task_struct *leader)
{
	const struct common_tables *tables = common_tables();
	struct pid *pid = BPF_CORE_READ(leader, thread_pid);
	__u32 first = tables ? tables->calibration.pid_level : 0, last = BPF_CORE_READ(pid, level);

	facts->level_count = 0;
	for (int i = 0; i < MAX_PID_LEVELS && first + i <= last; i++) {
		struct upid *upid = upid_at(pid, first + i);
		struct pid_namespace *space = BPF_CORE_READ(upid, ns);

		facts->levels[i].birth_ns =
			BPF_CORE_READ(space, child_reaper, group_leader, start_boottime);
		facts->levels[i].inode = BPF_CORE_READ(space, ns.inum);
		facts->levels[i].pid = BPF_CORE_READ(upid, nr);
		facts->level_count = i + 1;
	}
}

/* For the process of the sample in the scratch space. */
WALK_FUNCTION int facts_announce(void)
{
	struct scratch *scratch = this_scratch();
	struct seen *known = array_at(&seen, 0);

	if (!scratch || !known)
		return 0;
	const struct record_header *header = &scratch->space.sample.header;
	struct facts_record *facts = &scratch->facts;
	struct task_struct *leader = (void *)scratch->leader;
	struct css_set *set = BPF_CORE_READ(leader, cgroups);
	struct mm_struct *mm = (void *)scratch->mm;
	__u64 hash = mix(header->process.start_ns,
			 (__u64)header->process.pid << 32 | header->process.exec_count);
	__u64 *slot = &known->processes[hash & (SEEN_PROCESS_SLOTS - 1)];

	hash = mix(mix(mix(hash, (__u64)set), (__u64)mm), FACTS_EPOCH(header->time_ns));
	if (*slot == hash)
		return 0;

	facts->header = *header;
	facts->header.type = RECORD_FACTS;
	facts->executable[0] = 0;
	bpf_probe_read_kernel_str(facts->executable, sizeof(facts->executable),
				  BPF_CORE_READ(mm, exe_file, f_path.dentry, d_name.name));
	add_pid_levels(facts, leader);
	add_cgroup(scratch, set);

	__u64 size = __builtin_offsetof(struct facts_record, cgroup) +
		     (__u64)facts->cgroup_depth * CGROUP_NAME_SIZE;

	WALK_OPAQUE(size);
	if (size <= sizeof(*facts) && !bpf_ringbuf_output(&ring, facts, size, BPF_RB_NO_WAKEUP))
		*slot = hash;
	return 0;
}
