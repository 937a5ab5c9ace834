/* How frames and amounts read, wherever people see them. */
#pragma once

#include "base/buffer.h"
#include "profile/event.h"
#include "profile/profile.h"

#define KERNEL_SUFFIX "_[k]"
#define UNKNOWN_PROCESS "[unknown]"

/* The labels that can name a process, the best first, up to a NULL. */
extern const char *const process_name_labels[];

/* Adds the printable name of one of a location's lines: "name", or "name_[k]". */
void spell_frame(struct buffer *out, const struct profile *profile,
		 const struct profile_location *location, size_t line);
/* The name of the sample's process, not yet made printable. */
const char *sample_process_name(const struct profile *profile, const struct profile_sample *sample);
/* What a stack weighs: its samples for cpu, else its value. */
int64_t sample_weight(const struct profile *profile, const struct profile_sample *sample);
/* The unit of those weights. */
enum event_unit weight_unit(const char *event);
/* Adds "1.25 s", "3.0 MiB" or "1234". */
void spell_amount(struct buffer *out, int64_t amount, enum event_unit unit);

/* For readers: notes in `location` whether a frame of this name is a mark or has no real name. */
void classify_frame(const char *name, struct profile_location *location);
