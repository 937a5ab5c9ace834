/* A list of texts, which it owns. A zeroed struct is an empty list. */
#pragma once

#include <stddef.h>

#define LIST_MAX_ITEMS 1024

struct text_list {
	char **items;
	size_t count, capacity;
};

/* Copies the text. -E2BIG past LIST_MAX_ITEMS. */
int text_list_add(struct text_list *list, const char *text);
int text_list_add_all(struct text_list *list, const char *const *texts, size_t count);
void text_list_clear(struct text_list *list);

static inline const char *const *text_list_items(const struct text_list *list)
{
	return (const char *const *)list->items;
}
