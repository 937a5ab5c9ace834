/*
 * A profile in memory. Everything is interned and referred to by number; number 0 of the strings,
 * mappings, functions, stacks and label sets is the empty one. Strings are valid UTF-8.
 *
 * A failed allocation sticks, and the call gives 0: check profile_status() after building.
 */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "base/intern.h"
#include "profile/frame_kind.h"
#include "profile/labels.h"

#define PROFILE_MAX_INLINES 32

struct profile_mapping {
	uint32_t path, build_id; /* strings; the build ID in hex */
};

struct profile_function {
	uint32_t name, file; /* strings; a kernel function's name has no "_[k]" */
};

struct profile_line {
	uint32_t function, line;
};

/* A frame with no known name still has one line, whose function is named "file+0xOFFSET". */
struct profile_location {
	uint64_t address; /* offset in the mapping's file; 0 for kernel and managed frames */
	uint32_t mapping;
	uint8_t kind;    /* enum frame_kind */
	uint8_t unnamed; /* the function's name is only such a label */
	uint16_t line_count;
	struct profile_line lines[PROFILE_MAX_INLINES]; /* innermost first; only line_count exist */
};

struct profile_label {
	uint32_t key, value; /* strings */
};

struct profile_event {
	uint32_t name; /* string, as given to -e; profile/event.h knows its unit */
	uint32_t padding;
	uint64_t period; /* in the event's unit, between samples; 0 when unknown */
};

struct profile_sample {
	uint32_t event, stack;
	uint32_t process, thread; /* label sets: what holds for the process, and for this sample */
	int64_t count;            /* occurrences that it stands for: ticks, waits, calls */
	int64_t value; /* in the event's unit: nanoseconds for cpu; negative only in a difference */
};

struct profile {
	uint64_t start_ns, duration_ns; /* real time */
	uint64_t taken, lost;           /* samples in that time, before any filter */
	struct profile_event *events;
	size_t event_count, event_capacity;
	struct profile_sample *samples;
	size_t sample_count, sample_capacity;
	struct intern strings, mappings, functions, locations, stacks, label_sets;
	struct intern sample_keys;
	bool thinned; /* to save memory, some light stacks stand for others; see select.h */
	bool failed;
};

int profile_new(struct profile **out);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile, profile_free)
int profile_status(const struct profile *profile);
size_t profile_memory(const struct profile *profile);

/* These repair text that is not UTF-8. */
uint32_t profile_add_string(struct profile *profile, const char *text);
uint32_t profile_add_bytes(struct profile *profile, const char *text, size_t size);
uint32_t profile_add_mapping(struct profile *profile, const char *path, const char *build_id);
uint32_t profile_add_function(struct profile *profile, const char *name, const char *file);
/* These take strings by number, which need no repair. */
uint32_t profile_copy_string(struct profile *to, const struct profile *from, uint32_t string);
uint32_t profile_add_function_of(struct profile *profile, uint32_t name, uint32_t file);
uint32_t profile_add_location(struct profile *profile, const struct profile_location *location);
/* A location that has nothing but a name. */
uint32_t profile_add_frame(struct profile *profile, enum frame_kind kind, const char *name);
/* Locations, leaf first. */
uint32_t profile_add_stack(struct profile *profile, const uint32_t *locations, size_t count);
/* Sorts `labels` in place. Keys are distinct. */
uint32_t profile_add_label_set(struct profile *profile, struct profile_label *labels, size_t count);
uint32_t profile_add_labels(struct profile *profile, const struct labels *labels);
/* Finds the event by its name, or adds it. */
uint32_t profile_add_event(struct profile *profile, const char *name, uint64_t period);
/* Adds to the sample with the same event, stack and labels, if there is one. */
void profile_add_sample(struct profile *profile, const struct profile_sample *sample);

/* Files from other tools can hold any number. The result can always be negated. */
int64_t saturating_sum(int64_t a, int64_t b);

const char *profile_string(const struct profile *profile, uint32_t string);
const struct profile_mapping *profile_mapping(const struct profile *profile, uint32_t mapping);
const struct profile_function *profile_function(const struct profile *profile, uint32_t function);
const struct profile_location *profile_location(const struct profile *profile, uint32_t location);
const uint32_t *profile_stack(const struct profile *profile, uint32_t stack, size_t *count);
const struct profile_label *profile_label_set(const struct profile *profile, uint32_t set,
					      size_t *count);
/* The value among the sample's thread and process labels, or NULL. */
const char *profile_sample_label(const struct profile *profile, const struct profile_sample *sample,
				 const char *key);
/* False when the root is a mark. */
bool profile_stack_is_whole(const struct profile *profile, uint32_t stack);
