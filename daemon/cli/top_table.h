/* What `top` lists: the last few seconds' samples, summed one way or another. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

enum top_level {
	TOP_SERVICES,
	TOP_PROCESSES,
	TOP_FUNCTIONS,
	TOP_CALLERS, /* of the query's function */
	TOP_LEVEL_COUNT,
};

struct top_query {
	enum top_level level;
	/* For each level, the key of the one row to stay within, or NULL. */
	const char *within[TOP_LEVEL_COUNT];
	const char *search; /* part of a row's text, in any case */
	bool by_total;
};

/* Its text is safe for a terminal. */
struct top_row {
	const char *key;
	char *name, *detail;
	int64_t self, total;
	size_t last_sample; /* so that a recursion counts once */
};

/* Starts as zero. */
struct top_table {
	struct top_row *rows; /* heaviest first */
	size_t count, capacity;
	struct intern keys;
	int64_t total, incomplete; /* within the query, whatever the search */
	uint64_t duration_ns, samples, lost;
};

/* Replaces the table's contents. */
int top_table_build(struct top_table *table, struct profile *const *profiles, size_t profile_count,
		    const struct top_query *query);
void top_table_clear(struct top_table *table);
