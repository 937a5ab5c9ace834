/* Gives a tally's entries their names and labels, as samples of a profile. */
#pragma once

#include "profile/importer.h"
#include "recording/recording.h"
#include "recording/tally.h"

struct naming {
	struct processes *processes;
	struct lexicon *lexicon;
	labeller_function *labeller;
	void *labeller_context;
	/* The rest starts as zero. */
	struct intern generated; /* a process and an address, to its location */
	struct intern label_sets;
	struct importer importer;
};

struct named_entry {
	struct profile_sample sample; /* without its event */
	size_t frames, unnamed_frames;
};

/* Asks for every name that the tally needs. */
void naming_prepare(struct naming *naming, const struct tally *tally, struct profile *profile);
/* False when the labeller leaves the process out. Without `with_stack`, the stack is only a mark.
 */
bool naming_convert(struct naming *naming, const struct tally_entry *entry, bool with_stack,
		    struct named_entry *named);
void naming_clear(struct naming *naming);

/* In snake_case; NULL for what is no reason for an incomplete stack. */
const char *stop_reason(enum walk_stop stop);
const char *state_name(enum thread_state state);
