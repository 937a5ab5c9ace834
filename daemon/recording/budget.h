/*
 * How memory_limit is shared out. The shares are what each part may grow to; they shrink together
 * when the kernel's maps grow, and when the measured total comes near the limit all the same.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct budget {
	uint64_t limit;
	size_t arena; /* fixed at the start */
	size_t inspector, dwarf, lexicon, tally, queue, profile;
	unsigned squeeze;     /* the caches' shares are halved so many times */
	uint64_t squeezed_ns; /* when that last changed, or had to stay */
	uint64_t squeezes;
};

enum budget_verdict {
	BUDGET_HOLDS,
	BUDGET_SQUEEZED, /* the caches must be cut to their new shares now */
	BUDGET_PASSED,   /* the limit is passed although they are at their smallest */
};

/* A limit of 0 is the default. */
struct budget budget_new(uint64_t limit);
/* Takes the measured total, and the part of it that is the kernel's maps. */
enum budget_verdict budget_review(struct budget *budget, uint64_t total, uint64_t kernel_bytes,
				  uint64_t now_ns);
