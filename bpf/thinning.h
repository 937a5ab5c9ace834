/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Keeps a fair share of frequent occurrences. One of size d is kept with probability min(1, d/T)
 * and weighs max(d, T), so totals are unbiased. T starts at the period and doubles with each level;
 * a CPU climbs a level for every so many samples and falls two each second, which bounds the cost.
 */
#pragma once

#include "maps.h"

#define THINNING_WINDOW_SHIFT 30
#define LEVELS_PER_WINDOW 2
#define HIGHEST_LEVEL 24

static __always_inline __u64 thinning_threshold(const struct thinning *thinning)
{
	return settings.period << thinning->level;
}

static __always_inline void thinning_relax(struct thinning *thinning, __u64 now_ns)
{
	__u64 window = now_ns >> THINNING_WINDOW_SHIFT;
	__u64 fall = (window - thinning->window) * LEVELS_PER_WINDOW;

	if (!fall)
		return;
	thinning->level = fall < thinning->level ? thinning->level - fall : 0;
	thinning->window = window;
	thinning->kept = 0;
}

static __always_inline __u64 thin_at(__u64 size, __u64 now_ns)
{
	struct scratch *scratch = this_scratch();

	if (!scratch)
		return 0;
	struct thinning *thinning = &scratch->thinning;

	thinning_relax(thinning, now_ns);

	__u64 threshold = thinning_threshold(thinning);

	if (size < threshold &&
	    ((__u64)bpf_get_prandom_u32() << 16 ^ bpf_get_prandom_u32()) % threshold >= size)
		return 0;
	if (++thinning->kept >= settings.samples_per_level && thinning->level < HIGHEST_LEVEL) {
		thinning->kept = 0;
		thinning->level++;
	}
	return size < threshold ? threshold : size;
}

/* The weight of the sample to take, or 0 to take none. */
static __always_inline __u64 thin(__u64 size)
{
	return thin_at(size, bpf_ktime_get_ns());
}
