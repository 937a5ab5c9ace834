/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The few kernel types that the samplers read. CO-RE finds each field in the running kernel, so
 * order and omissions do not matter. A "___name" suffix is another version of the same type.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "arch.h"

#define PF_EXITING 0x4
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000
#define VM_EXEC 0x4
#define VM_SHARED 0x8

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
	struct list_head *next;
};

struct rb_node {
	struct rb_node *rb_right, *rb_left;
};

struct rb_root {
	struct rb_node *rb_node;
};

struct maple_tree {
	void *ma_root;
};

struct super_block {
	__u32 s_dev;
};

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
};

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	long long i_size;
	__u32 i_generation;
	__s64 i_mtime_sec; /* from 6.11 */
	__u32 i_mtime_nsec;
};

struct inode___6_7 {
	struct timespec64 __i_mtime;
};

struct inode___5_10 {
	struct timespec64 i_mtime;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct qstr d_name;
};

struct path {
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct file *vm_file;
	struct rb_node vm_rb; /* up to 6.0 */
};

typedef struct {
	void *vdso;
} mm_context_t;

struct mm_struct {
	struct maple_tree mm_mt; /* from 6.1 */
	struct rb_root mm_rb;    /* up to 6.0 */
	unsigned long flags;     /* up to 6.17 */
	unsigned long start_code, start_stack, exec_vm;
	struct file *exe_file;
	mm_context_t context;
};

typedef struct {
	unsigned long __mm_flags[1];
} mm_flags_t;

/* From 6.4, a number that changes whenever the mappings may have. */
struct mm_struct___6_4 {
	int mm_lock_seq;
};

typedef struct seqcount {
	unsigned int sequence;
} seqcount_t;

struct mm_struct___6_14 {
	seqcount_t mm_lock_seq;
};

struct mm_struct___6_18 {
	mm_flags_t flags;
};

enum task_dumpable {
	TASK_DUMPABLE_OWNER = 1,
};

struct task_exec_state {
	enum task_dumpable dumpable;
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct task_struct *child_reaper;
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

typedef struct {
	__u32 val;
} kuid_t;

struct cred {
	kuid_t uid, euid, suid;
};

struct kernfs_node {
	struct kernfs_node *__parent; /* from 6.15 */
	const char *name;
	__u64 id;
};

struct kernfs_node___5_10 {
	struct kernfs_node *parent;
};

struct cgroup {
	int level;
	struct kernfs_node *kn;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

#ifdef ARCH_X86
struct thread_struct {
	unsigned long fsbase;
};
#else
struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};
#endif

struct return_instance {
	unsigned long stack, orig_ret_vaddr;
	struct return_instance *next;
};

struct uprobe_task {
	struct return_instance *return_instances;
};

struct pt_regs {
	int only_its_size_is_used;
};

struct task_struct {
	unsigned int __state; /* from 5.14 */
	void *stack;
	unsigned int flags;
	struct mm_struct *mm;
	struct task_exec_state *exec_state; /* where the kernel has it, it holds dumpability */
	int on_cpu;                         /* its width varies */
	struct uprobe_task *utask;
	int pid, tgid;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	__u64 start_time, start_boottime, self_exec_id;
	const struct cred *real_cred;
	char comm[16];
	struct css_set *cgroups;
	struct thread_struct thread;
};

struct task_struct___5_10 {
	long state;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop

/* The start of struct pt_regs, whose layout is part of the kernel's interface. */
#ifdef ARCH_X86
struct saved_registers {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
};
#define SYSTEM_CALL_BPF 321
#define SAVED_PC(saved) ((saved)->ip)
#define SAVED_SP(saved) ((saved)->sp)
#define SAVED_SYSTEM_CALL(saved) ((saved)->orig_ax)
#define SAVED_ARGUMENT_0(saved) ((saved)->di)
#define SAVED_ARGUMENT_1(saved) ((saved)->si)
#define SAVED_ARGUMENT_2(saved) ((saved)->dx)
#define SAVED_ARGUMENT_3(saved) ((saved)->r10) /* of a system call */
#define SAVED_FIRST_AFTER_CALL(saved) ((saved)->di)
#define SAVED_RESULT(saved) ((saved)->ax)
#define SAVED_IS_32_BIT(saved) (((saved)->cs & 0xffff) == 0x23)
#else
struct saved_registers {
	__u64 x[31], sp, pc, pstate;
	__u64 orig_x0;
};
#define SYSTEM_CALL_BPF 280
#define SAVED_PC(saved) ((saved)->pc)
#define SAVED_SP(saved) ((saved)->sp)
#define SAVED_SYSTEM_CALL(saved) ((saved)->x[8])
#define SAVED_ARGUMENT_0(saved) ((saved)->x[0])
#define SAVED_ARGUMENT_1(saved) ((saved)->x[1])
#define SAVED_ARGUMENT_2(saved) ((saved)->x[2])
#define SAVED_ARGUMENT_3(saved) ((saved)->x[3])
#define SAVED_FIRST_AFTER_CALL(saved) ((saved)->orig_x0)
#define SAVED_RESULT(saved) ((saved)->x[0])
#define SAVED_IS_32_BIT(saved) ((saved)->pstate & 0x10)
#endif

static __always_inline struct task_struct *current_task(void)
{
	return (struct task_struct *)bpf_get_current_task();
}

static __always_inline __u64 read_kernel_word(const void *address)
{
	__u64 value;

	bpf_probe_read_kernel(&value, sizeof(value), address);
	return value;
}
