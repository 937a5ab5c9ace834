#include "base/text_list.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

int text_list_add(struct text_list *list, const char *text)
{
	if (list->count == LIST_MAX_ITEMS)
		return -E2BIG;
	if (ARRAY_RESERVE(list->items, list->capacity, list->count + 1) < 0 ||
	    !(list->items[list->count] = strdup(text)))
		return -ENOMEM;
	list->count++;
	return 0;
}

int text_list_add_all(struct text_list *list, const char *const *texts, size_t count)
{
	int error = 0;

	for (size_t i = 0; i < count && error == 0; i++)
		error = text_list_add(list, texts[i]);
	return error;
}

void text_list_clear(struct text_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct text_list){};
}
