/* The names of every frame seen lately, as the locations of one long-lived profile. */
#pragma once

#include "binary/binaries.h"
#include "profile/profile.h"

struct catalog;

struct catalog_counters {
	uint64_t resets, dwarf_over_budget;
};

int catalog_new(struct binaries *binaries, struct catalog **out);
void catalog_free(struct catalog *catalog);
struct profile *catalog_profile(struct catalog *catalog);

/* Files are asked in bulk: first say which code points are wanted, then resolve, then get them. */
void catalog_want(struct catalog *catalog, uint64_t point);
void catalog_resolve(struct catalog *catalog);
uint32_t catalog_code_location(struct catalog *catalog, uint64_t point);
uint32_t catalog_kernel_location(struct catalog *catalog, uint64_t address);
/* A frame that has only a label. */
uint32_t catalog_unnamed_location(struct catalog *catalog, enum frame_kind kind, const char *label);

#define CATALOG_UNKNOWN 0
#define CATALOG_HIDDEN UINT64_MAX
/* Where the name of one process's managed frame is kept: one of the above, or its location + 1. */
uint64_t *catalog_managed_slot(struct catalog *catalog, uint32_t process,
			       const struct managed_frame *frame);

size_t catalog_memory(const struct catalog *catalog);
/* Forgets every name; no location's number may be kept across it. */
void catalog_reset(struct catalog *catalog);
const struct catalog_counters *catalog_counters(const struct catalog *catalog);
