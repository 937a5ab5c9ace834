/* Takes a sample as the kernel sent it to a stack that needs its process no more. */
#pragma once

#include "recording/compose.h"
#include "recording/live_memory.h"
#include "symbols/lexicon.h"
#include "walk_space.h"

struct finisher {
	struct processes *processes;
	struct lexicon *lexicon;
	/* The rest is working space. */
	struct process *process;
	bool last_chance;
	struct walk_space space;
	struct composed_stack stack;
	struct live_memory live;
};

/* Whether the record is as long as it says. */
bool sample_is_sound(const struct sample_record *sample, size_t size);
/* Opens the files that a cold sample will need, while its process may still be there. */
void sample_secure_files(struct processes *processes, struct process *process,
			 const struct sample_record *sample);
/*
 * Leaves the user frames in `finisher->stack`. False when a file is missing that another process
 * may yet bring, unless this is the last chance.
 */
bool sample_finish(struct finisher *finisher, struct process *process,
		   const struct sample_record *sample, bool last_chance);

static inline const __u64 *sample_words(const struct sample_record *sample)
{
	return (const __u64 *)(sample + 1);
}
