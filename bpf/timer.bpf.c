/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Samples on a perf event: the CPU clock, or any software or hardware counter. */
#include "sample.h"
#include "thinning.h"

/* The kernel's struct bpf_perf_event_data, which begins with the registers that user space sees. */
struct perf_context {
#ifdef ARCH_X86
	struct saved_registers registers;
#else
	struct {
		__u64 x[31], sp, pc, pstate;
	} registers;
#endif
	__u64 sample_period;
};

SEC("perf_event")
int on_overflow(struct perf_context *context)
{
	if (!task_is_selected((__u64)current_task()))
		return 0;
	/* A timer's period is longer than the one asked for while the CPU limit holds it down. */
	__u64 weight = settings.counting == COUNTING_EACH ? thin(1) : context->sample_period;
	struct sample_record *sample = weight ? sample_begin() : 0;

	if (!sample)
		return 0;
	sample->value = sample->count = weight;
	sample->state = settings.state;
	if (settings.counting == COUNTING_TIME)
		sample->count = weight / settings.period;
	if ((__s64)SAVED_PC(&context->registers) < 0)
		sample_add_kernel_stack(context, sample);
	sample_finish();
	return 0;
}
