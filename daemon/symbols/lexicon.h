/* The names of every frame seen lately, as the locations of one long-lived profile. */
#pragma once

#include "base/wordmap.h"
#include "binary/binaries.h"
#include "profile/profile.h"

struct lexicon;

struct lexicon_counters {
	uint64_t resets, dwarf_over_budget;
};

int lexicon_new(struct binaries *binaries, struct kernel_tables *tables, struct lexicon **out);
void lexicon_free(struct lexicon *lexicon);
struct profile *lexicon_profile(struct lexicon *lexicon);

/* Files are asked in bulk: first say which code points are wanted, then resolve, then get them. */
void lexicon_want(struct lexicon *lexicon, uint64_t point);
void lexicon_resolve(struct lexicon *lexicon);
uint32_t lexicon_code_location(struct lexicon *lexicon, uint64_t point);
uint32_t lexicon_kernel_location(struct lexicon *lexicon, uint64_t address);
/* A frame that has only a label. */
uint32_t lexicon_unnamed_location(struct lexicon *lexicon, enum frame_kind kind, const char *label);

#define LEXICON_UNKNOWN 0
#define LEXICON_HIDDEN UINT64_MAX
/* Where the name of one process's managed frame is kept: one of the above, or its location + 1. */
uint64_t *lexicon_managed_slot(struct lexicon *lexicon, uint32_t process,
			       const struct managed_frame *frame);

size_t lexicon_memory(const struct lexicon *lexicon);
/* Whether the next question is worth asking again. */
bool lexicon_has_grown(const struct lexicon *lexicon);
/* Whether most names are of closed files, or of processes whose numbers are 0 in `living`. */
bool lexicon_is_mostly_stale(struct lexicon *lexicon, struct wordmap *living);
/* Forgets every name; no location's number may be kept across it. */
void lexicon_reset(struct lexicon *lexicon);
const struct lexicon_counters *lexicon_counters(const struct lexicon *lexicon);
