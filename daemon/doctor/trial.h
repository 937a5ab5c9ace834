/* The smallest forms of what the profiler asks of the kernel. None leaves anything behind. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether a seccomp filter answers, or kills, before the kernel sees the call. */
bool trial_bpf_is_filtered(void);
bool trial_perf_is_filtered(void);

/* Each gives 0 or the kernel's error. */
int trial_map(uint64_t bytes);
int trial_program(bool reads_kernel_memory);
int trial_timer(void);
int trial_hardware_counter(void);
