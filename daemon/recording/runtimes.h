/* The core's side of the language runtimes: finding one in a process, and naming its frames. */
#pragma once

#include "recording/processes.h"
#include "recording/profiler.h"
#include "symbols/lexicon.h"

/* Does what is due: looks for a runtime, attaches to it, or describes it anew. */
void runtimes_attend(struct processes *processes, struct process *process);
/* The same, for a process that is known to run this mapping of a runtime's file. */
void runtimes_attend_to(struct processes *processes, struct process *process,
			const struct binary *binary, const struct listed_mapping *mapping);
/* NULL unless the runtime is understood. */
const struct runtime_description *runtimes_description(const struct process *process);
/* Has the lexicon know the names of a stack's managed and interpreted frames, where it can. */
void runtimes_name_frames(struct processes *processes, struct process *process,
			  struct lexicon *lexicon, const __u64 *words, size_t count);
/* False when it has no runtime. */
bool runtimes_status(const struct process *process, struct runtime_status *status);

static inline struct managed_frame managed_frame_at(const __u64 *words)
{
	return (struct managed_frame){ WORD_VALUE(words[0]), words[1], words[2] };
}
