/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Finds a mapping in the task's own tree, without a lock: bpf_find_vma() allows one call for each
 * interrupt. The tree can change meanwhile, so the caller checks the range of what was found.
 */
#pragma once

#include "maps.h"

#define MAPLE_MAX_HEIGHT 8
#define RB_MAX_HEIGHT 40
#define MAPLE_LEAF 1
#define MAPLE_WITH_GAPS 3

/* Moves the search to the slot that covers the address. Gives 1 when that was in a leaf. */
WALK_FUNCTION int maple_descend(__u32 slot, __u64 address)
{
	struct scratch *scratch = array_at(&scratches, slot);

	if (!scratch)
		return 1;
	struct vma_search *search = &scratch->search;
	__u64 type = search->node >> 3 & 15;
	/* A node is its parent, its pivots, and one slot more than it has pivots. */
	__u64 pivots = type == MAPLE_WITH_GAPS ? 9 : 15, i;

	bpf_probe_read_kernel(search->words, sizeof(search->words),
			      (void *)(search->node & ~255ULL));
	for (i = 0; i < pivots; i++) {
		__u64 pivot = search->words[1 + i];

		if (pivot >= address) {
			search->last = pivot;
			break;
		}
		if (!pivot && i)
			break;
	}
	search->node = search->words[(1 + pivots + i) & (MAPLE_NODE_WORDS - 1)];
	return type == MAPLE_LEAF || !search->node;
}

/* Gives 1 when the search is over. */
WALK_FUNCTION int rb_descend(__u32 slot, __u64 address)
{
	struct scratch *scratch = array_at(&scratches, slot);

	if (!scratch || !scratch->search.node ||
	    !bpf_core_field_exists(struct vm_area_struct, vm_rb))
		return 1;
	struct vma_search *search = &scratch->search;
	struct rb_node *node = (void *)search->node;
	struct vm_area_struct *vma =
		(void *)node - bpf_core_field_offset(struct vm_area_struct, vm_rb);
	__u64 start = BPF_CORE_READ(vma, vm_start), end = BPF_CORE_READ(vma, vm_end);

	if (address >= end) {
		search->node = (__u64)BPF_CORE_READ(node, rb_right);
	} else if (address < start) {
		search->last = start - 1;
		search->node = (__u64)BPF_CORE_READ(node, rb_left);
	} else {
		search->last = end - 1;
		search->vma = (__u64)vma;
		return 1;
	}
	return 0;
}

static __always_inline int vma_is_blind(void)
{
	const struct common_tables *tables = common_tables();

	return tables && tables->calibration.is_blind;
}

/* Leaves the result in the scratch space's `search`. */
static __always_inline struct vm_area_struct *vma_find(struct scratch *scratch, __u64 address)
{
	struct vma_search *search = &scratch->search;
	struct mm_struct *mm = (void *)scratch->mm;

	search->vma = 0;
	search->last = ~0ULL;
	if (bpf_core_field_exists(mm->mm_mt)) {
		search->node = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);
		for (int i = 0; i < MAPLE_MAX_HEIGHT; i++) {
			if (maple_descend(scratch->slot, address)) {
				search->vma = search->node;
				break;
			}
		}
	} else {
		search->node = (__u64)BPF_CORE_READ(mm, mm_rb.rb_node);
		for (int i = 0; i < RB_MAX_HEIGHT && !rb_descend(scratch->slot, address); i++)
			;
	}
	return (void *)search->vma;
}

static __always_inline __u64 inode_mtime_ns(struct inode *inode)
{
	struct inode___6_7 *middle = (void *)inode;
	struct inode___5_10 *old = (void *)inode;

	if (bpf_core_field_exists(inode->i_mtime_sec))
		return BPF_CORE_READ(inode, i_mtime_sec) * 1000000000 +
		       BPF_CORE_READ(inode, i_mtime_nsec);
	if (bpf_core_field_exists(middle->__i_mtime))
		return BPF_CORE_READ(middle, __i_mtime.tv_sec) * 1000000000 +
		       BPF_CORE_READ(middle, __i_mtime.tv_nsec);
	return BPF_CORE_READ(old, i_mtime.tv_sec) * 1000000000 +
	       BPF_CORE_READ(old, i_mtime.tv_nsec);
}

static __always_inline void file_key_read(struct file *file, struct file_key *key)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	key->inode = BPF_CORE_READ(inode, i_ino);
	key->size = BPF_CORE_READ(inode, i_size);
	key->mtime_ns = inode_mtime_ns(inode);
	key->device = BPF_CORE_READ(inode, i_sb, s_dev);
	key->generation = BPF_CORE_READ(inode, i_generation);
}

/* Fills all but the name. Gives 0 when the mapping holds no code. */
static __always_inline int vma_describe(struct scratch *scratch, struct vm_area_struct *vma,
					struct listed_mapping *mapping)
{
	struct mm_struct *mm = (void *)scratch->mm;
	__u64 flags = BPF_CORE_READ(vma, vm_flags);

	if (!(flags & VM_EXEC))
		return 0;
	struct file *file = BPF_CORE_READ(vma, vm_file);

	mapping->start = BPF_CORE_READ(vma, vm_start);
	mapping->end = BPF_CORE_READ(vma, vm_end);
	mapping->offset = 0;
	/* A file that is mapped for sharing writes holds a JIT's code, and its key keeps changing.
	 */
	if (file && !(flags & VM_SHARED)) {
		mapping->offset = BPF_CORE_READ(vma, vm_pgoff) << settings.page_shift;
		mapping->kind = CODE_ELF;
		file_key_read(file, &mapping->key);
		if (!mapping->key.size) /* such as /dev/zero */
			mapping->kind = CODE_GENERATED;
	} else if (!file && mapping->start == (__u64)BPF_CORE_READ(mm, context.vdso)) {
		mapping->kind = CODE_VDSO;
	} else {
		mapping->kind = CODE_GENERATED;
	}
	if ((mapping->offset + (mapping->end - mapping->start)) >> FILE_OFFSET_BITS)
		mapping->kind = CODE_GENERATED;
	return 1;
}
