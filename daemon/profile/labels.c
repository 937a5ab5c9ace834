#include "profile/labels.h"

#include "base/cleanup.h"
#include "base/text.h"

static size_t position_of(const struct labels *labels, const char *key)
{
	size_t i = 0;

	while (i < labels->count && !text_equal(labels->items[i].key, key))
		i++;
	return i;
}

int labels_set(struct labels *labels, const char *key, const char *value)
{
	size_t i = position_of(labels, key);
	bool removing = !value || !value[0];
	/* Copied first, since either may belong to the label that is replaced. */
	autofree char *key_copy = strdup(key);
	autofree char *value_copy = strdup(removing ? "" : value);

	if (!key_copy || !value_copy)
		return -ENOMEM;
	if (i < labels->count) {
		free(labels->items[i].key);
		free(labels->items[i].value);
		labels->items[i] = labels->items[--labels->count];
	}
	if (removing)
		return 0;
	if (labels->count == LABELS_MAX)
		return -E2BIG;
	labels->items[labels->count++] = (struct label){ TAKE_PTR(key_copy), TAKE_PTR(value_copy) };
	return 0;
}

const char *labels_get(const struct labels *labels, const char *key)
{
	size_t i = position_of(labels, key);

	return i < labels->count ? labels->items[i].value : NULL;
}

void labels_clear(struct labels *labels)
{
	for (size_t i = 0; i < labels->count; i++) {
		free(labels->items[i].key);
		free(labels->items[i].value);
	}
	labels->count = 0;
}
