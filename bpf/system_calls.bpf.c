/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Samples on tracepoints: any by its name, and the system calls that change the address space. */
#include "sample.h"
#include "thinning.h"

#ifdef ARCH_X86
enum {
	CALL_MMAP = 9,
	CALL_MPROTECT = 10,
	CALL_MUNMAP = 11,
	CALL_BRK = 12,
	CALL_MREMAP = 25,
	CALL_PKEY_MPROTECT = 329
};
#else
enum {
	CALL_BRK = 214,
	CALL_MUNMAP = 215,
	CALL_MREMAP = 216,
	CALL_MMAP = 222,
	CALL_MPROTECT = 226,
	CALL_PKEY_MPROTECT = 288
};
#endif

#define MAP_FIXED 0x10
#define LARGEST_ERRNO 4095

/* The end of each process's heap, since brk() tells only the new one. */
DEFINE_MAP(breaks, BPF_MAP_TYPE_LRU_HASH, 0, struct process_key, __u64);

#define SAVED(context, field) read_kernel_word(&field((struct saved_registers *)(context)->args[0]))

/* A 32-bit program numbers its calls otherwise: its unlink() would pass for mprotect(). */
WALK_FUNCTION int is_64_bit_call(__u64 registers)
{
	struct saved_registers saved;

	return !bpf_probe_read_kernel(&saved, sizeof(saved), (void *)registers) &&
	       !SAVED_IS_32_BIT(&saved);
}

static __always_inline int is_traced_call(struct saved_registers *saved)
{
	return (__u32)read_kernel_word(&SAVED_SYSTEM_CALL(saved)) == settings.system_call - 1 &&
	       is_64_bit_call((__u64)saved);
}

SEC("raw_tp")
int on_tracepoint(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = current_task();

	if (settings.system_call && !is_traced_call(task_registers(task)))
		return 0;
	__u64 weight = task_is_selected((__u64)task) ? thin(1) : 0;
	struct sample_record *sample = weight ? sample_begin() : 0;

	if (!sample)
		return 0;
	sample->value = sample->count = weight;
	sample->flags = SAMPLE_HOOKED;
	if (!settings.system_call)
		sample_add_kernel_stack(context, sample);
	sample_finish();
	return 0;
}

/* Begins a sample for `size` bytes at the address, of which `added` are new. Gives 1 if it did. */
WALK_FUNCTION int begin_for_bytes(__u64 address, __u64 size, __u64 added)
{
	__u64 weight = size ? thin(size) : 0;
	struct sample_record *sample = weight ? sample_begin() : 0;

	if (!sample)
		return 0;
	sample->count = weight / size;
	sample->value = added == size ? weight : added * sample->count;
	sample->address = address;
	sample->size = size;
	sample->live_value = weight;
	return 1;
}

static __always_inline void release(__u64 address, __u64 size)
{
	if (settings.follows_releases)
		send_memory_record(RECORD_RELEASE, address, size);
}

static __always_inline __u64 whole_pages(__u64 size)
{
	return (((size - 1) >> settings.page_shift) + 1) << settings.page_shift;
}

WALK_FUNCTION int begin_for_break(__u64 end)
{
	struct record_header header;

	header_fill(&header, 0, current_task());

	const __u64 *known = bpf_map_lookup_elem(&breaks, &header.process);
	__u64 before = known ? *known : end;

	bpf_map_update_elem(&breaks, &header.process, &end, BPF_ANY);
	if (end < before)
		release(end, before - end);
	return end > before && begin_for_bytes(before, end - before, end - before);
}

static __always_inline int counts(struct bpf_raw_tracepoint_args *context)
{
	return context->args[1] < (__u64)-LARGEST_ERRNO &&
	       task_is_selected((__u64)current_task()) && is_64_bit_call(context->args[0]);
}

WALK_FUNCTION int begin_for_mapping(__u64 registers, __u32 call, __u64 result)
{
	struct saved_registers *saved = (void *)registers;
	__u64 address = read_kernel_word(&SAVED_FIRST_AFTER_CALL(saved));
	__u64 size = whole_pages(read_kernel_word(&SAVED_ARGUMENT_1(saved)));

	if (call == CALL_BRK)
		return begin_for_break(result);
	if (call != CALL_MMAP || read_kernel_word(&SAVED_ARGUMENT_3(saved)) & MAP_FIXED)
		release(address, size);
	if (call == CALL_MREMAP) {
		__u64 grown = whole_pages(read_kernel_word(&SAVED_ARGUMENT_2(saved)));

		return begin_for_bytes(result, grown, grown > size ? grown - size : 0);
	}
	return call == CALL_MMAP && begin_for_bytes(result, size, size);
}

SEC("raw_tp/sys_exit")
int on_mapping(struct bpf_raw_tracepoint_args *context)
{
	__u32 call = SAVED(context, SAVED_SYSTEM_CALL);

	if ((call == CALL_MMAP || call == CALL_MUNMAP || call == CALL_MREMAP || call == CALL_BRK) &&
	    counts(context) && begin_for_mapping(context->args[0], call, context->args[1]))
		sample_finish();
	return 0;
}

SEC("raw_tp/sys_exit")
int on_protection(struct bpf_raw_tracepoint_args *context)
{
	__u32 call = SAVED(context, SAVED_SYSTEM_CALL);

	if ((call != CALL_MPROTECT && call != CALL_PKEY_MPROTECT) || !counts(context))
		return 0;
	__u64 size = whole_pages(SAVED(context, SAVED_ARGUMENT_1));

	if (begin_for_bytes(0, size, size))
		sample_finish();
	return 0;
}
