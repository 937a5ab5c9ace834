/* Names generated code by the perf map or jitdump of its process. */
#pragma once

#include "recording/processes.h"
#include "symbols/lexicon.h"

/* While the process still lives, takes hold of what will be needed to find its map. */
void jit_prepare(struct processes *processes, struct process *process);
/* Gives each address's location in the lexicon. */
void jit_name(struct processes *processes, struct process *process, struct lexicon *lexicon,
	      const uint64_t *addresses, uint32_t *locations, size_t count);
