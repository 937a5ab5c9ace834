/* Where the user of `top` stands, how keys move them, and how that is drawn. */
#pragma once

#include <wchar.h>

#include "cli/top_table.h"

#define TOP_SEARCH_SIZE 128

/* Starts as zero, but for `selection`. */
struct top_view {
	const char *selection; /* what is being sampled, in words */
	const char *notice;    /* may be NULL */
	enum top_level level;
	char *within[TOP_LEVEL_COUNT];
	char *cursor_key; /* the cursor follows its row as the order changes; NULL for the first */
	char search[TOP_SEARCH_SIZE];
	bool by_total, searching, paused, finished;
	size_t cursor, scroll;
	struct top_table table;
};

/* `function_key` tells ncurses' KEY_* from characters. */
void top_view_press(struct top_view *view, wint_t key, bool function_key);
/* Sums the profiles anew and fills the screen. */
int top_view_draw(struct top_view *view, struct profile *const *profiles, size_t profile_count);
void top_view_clear(struct top_view *view);
