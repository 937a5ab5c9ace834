/* Numbers, densely and without copying them, the parts of a profile that some samples use. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

/* Consecutive samples that refer to a profile's tables. */
struct sample_range {
	const struct profile_sample *samples;
	size_t count;
};

static inline struct sample_range all_samples(const struct profile *profile)
{
	return (struct sample_range){ profile->samples, profile->sample_count };
}

struct numbering {
	uint32_t *numbers; /* by the profile's number: from 1 in order of first use, 0 for unused */
	uint32_t *used;    /* the profile's numbers in that order */
	size_t count, numbers_capacity, used_capacity;
};

/* Set `profile`; the rest starts as zero. A failed allocation sticks. */
struct tables {
	const struct profile *profile;
	struct numbering strings, mappings, functions, locations, stacks;
	struct intern other_strings; /* those that the profile lacks */
	bool failed;
};

uint32_t tables_number(struct tables *tables, struct numbering *numbering, uint32_t number);
/* Both give 0 for the empty string. */
uint32_t tables_string(struct tables *tables, uint32_t string);
uint32_t tables_text(struct tables *tables, const char *text);
/* Adds the string table, from the empty string on, as a repeated field. */
void tables_write_strings(const struct tables *tables, unsigned field, struct buffer *out);
/* Adds a message of a type and a unit, as pprof and OTLP both have it. */
void tables_write_value_type(struct tables *tables, unsigned field, const char *type,
			     const char *unit, struct buffer *out);
/* Adds a stack's locations as a packed field. */
void tables_write_stack(struct tables *tables, unsigned field, uint32_t stack, struct buffer *out);
/* Adds a location's lines as a repeated field; again, the two formats agree. */
void tables_write_lines(struct tables *tables, unsigned field,
			const struct profile_location *location, struct buffer *out);
void tables_clear(struct tables *tables);

/* A mapping covers its whole file from address 0, since a frame's address is its offset. */
#define MAPPING_LIMIT (1ULL << 47)

bool label_is_private(const struct profile *profile, const struct profile_label *label);
