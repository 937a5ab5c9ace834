/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Packs what user space needs to finish a walk: the mappings, the registers and the stack. */
#pragma once

#include "vma.h"

#define LISTING_ROUNDS 32
#define COPY_CHUNK 4096
/* Each CPU may copy this often for ever, and this much in a burst. */
#define COPY_INTERVAL_NS 2000000ULL
#define COPY_BURST 256
#define RECORD_ROOM (sizeof(((struct walk_space *)0)->words) + SCRATCH_TAIL_SIZE)

/* Lists the mapping at the cursor if it holds code, and moves on. Gives 1 when done. */
WALK_FUNCTION int list_next_mapping(void)
{
	struct scratch *scratch = this_scratch();

	if (!scratch)
		return 1;
	struct mappings_record *listing = &scratch->listing;
	struct vm_area_struct *vma = vma_find(scratch, scratch->next_listed);
	__u64 count = listing->count;

	WALK_OPAQUE(count);
	if (count >= MAX_LISTED_MAPPINGS)
		return 1;
	struct listed_mapping *mapping = &listing->mappings[count];

	if (vma && vma_describe(scratch, vma, mapping)) {
		mapping->name[0] = 0;
		bpf_probe_read_kernel_str(mapping->name, sizeof(mapping->name),
					  BPF_CORE_READ(vma, vm_file, f_path.dentry, d_name.name));
		listing->count = count + 1;
	}
	scratch->next_listed = scratch->search.last + 1;
	listing->complete = !scratch->next_listed;
	return listing->complete;
}

WALK_FUNCTION int list_round(void)
{
	for (int i = 0; i < LISTING_ROUNDS; i++)
		if (list_next_mapping())
			return 1;
	return 0;
}

WALK_FUNCTION int send_mappings(int all)
{
	struct scratch *scratch = this_scratch();

	if (!scratch)
		return 0;
	struct mappings_record *listing = &scratch->listing;

	listing->header = scratch->space.sample.header;
	listing->header.type = RECORD_MAPPINGS;
	listing->count = 0;
	scratch->next_listed = frame_address(&scratch->space.walk);
	list_next_mapping();
	scratch->next_listed = 0;
	listing->complete = 0;
	for (int i = 0; all && i < LISTING_ROUNDS && !list_round(); i++)
		;

	__u64 size = __builtin_offsetof(struct mappings_record, mappings) +
		     (__u64)listing->count * sizeof(listing->mappings[0]);

	WALK_OPAQUE(size);
	if (size <= sizeof(*listing))
		bpf_ringbuf_output(&ring, listing, size, BPF_RB_NO_WAKEUP);
	return 0;
}

/* Copies up to the next multiple of the chunk. Gives the number of bytes; 0 at the end. */
WALK_FUNCTION int copy_chunk(__u64 address, __u64 end, __u64 position)
{
	struct scratch *scratch = this_scratch();
	__u64 size = COPY_CHUNK - (address & (COPY_CHUNK - 1));

	if (size > end - address)
		size = end - address;
	WALK_OPAQUE(position);
	WALK_OPAQUE(size);
	if (!scratch || position > RECORD_ROOM - COPY_CHUNK || size > COPY_CHUNK)
		return 0;
	return bpf_probe_read_user((__u8 *)scratch->space.words + position, size, (void *)address)
		       ? 0
		       : (int)size;
}

static __always_inline int may_copy(struct scratch *scratch)
{
	__u64 now = scratch->space.sample.header.time_ns;
	__u64 paid = scratch->copies_paid_until_ns > now ? scratch->copies_paid_until_ns : now;

	/* Copies never take the half of the ring that whole samples need. */
	if (paid - now > COPY_BURST * COPY_INTERVAL_NS ||
	    bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_size / 2)
		return 0;
	scratch->copies_paid_until_ns = paid + COPY_INTERVAL_NS;
	return 1;
}

/* Appends the state and the stack to the sample. Gives the number of bytes that it added. */
WALK_FUNCTION int cold_pack(int is_current)
{
	struct scratch *scratch = this_scratch();

	if (!scratch)
		return 0;
	const struct walk *walk = &scratch->space.walk;
	int copying = is_current && may_copy(scratch);

	if (vma_is_blind()) {
		scratch->search.last = walk->sp + MAX_STACK_COPY - 1;
	} else {
		/* Even without a copy, user space learns what to load for the next sample. */
		send_mappings(copying);
		vma_find(scratch, walk->sp);
	}
	scratch->urgent = 1;

	__u64 position = scratch->space.sample.word_count;

	WALK_OPAQUE(position);
	if (position > MAX_STACK_WORDS)
		return 0;
	struct cold_state *cold = (void *)&scratch->space.words[position];

	cold->pc = walk->pc;
	cold->sp = walk->sp;
	cold->fp = walk->fp;
	cold->lr = walk->lr;
	cold->base = walk->base_address ? walk_read_word(walk->base_address) : walk->base;
	__builtin_memcpy(cold->scratch, walk->scratch, sizeof(cold->scratch));
	cold->thread_pointer = walk->thread_pointer;
	__builtin_memcpy(cold->registers, walk->registers, sizeof(cold->registers));
	cold->interrupted = walk->interrupted;
	cold->stack_end = scratch->search.last + 1;

	/* Above the first frame of the main thread lie only its arguments and its environment. */
	struct mm_struct *mm = (void *)scratch->mm;
	__u64 copy_end = BPF_CORE_READ(mm, start_stack);

	if (copy_end < walk->sp || copy_end > cold->stack_end)
		copy_end = cold->stack_end;
	/* An epilogue's rules still point at what it has popped; the red zone keeps that. */
	cold->copy_start = walk->sp - ARCH_RED_ZONE;
	cold->copy_size = 0;

	position = position * sizeof(__u64) + sizeof(*cold);
	for (int i = 0; copying && i < MAX_STACK_COPY / COPY_CHUNK; i++) {
		__u64 address = cold->copy_start + cold->copy_size;
		int size = address < copy_end
				   ? copy_chunk(address, copy_end, position + cold->copy_size)
				   : 0;

		if (size)
			cold->copy_size += size;
		else if (!i &&
			 address < walk->sp) /* the red zone's page may never have been touched */
			cold->copy_start = walk->sp;
		else
			break;
	}
	return (int)(sizeof(*cold) + cold->copy_size);
}
