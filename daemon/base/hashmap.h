/* Keys, which are copied, to pointers, which are not owned. A zeroed struct is an empty map. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct hashmap {
	struct hashmap_node **buckets;
	size_t bucket_count, count;
};

struct hashmap_cursor {
	size_t bucket;
	struct hashmap_node *next;
};

void *hashmap_get(const struct hashmap *map, const void *key, size_t key_size);
/* Adds or replaces. `value` is not NULL. */
int hashmap_put(struct hashmap *map, const void *key, size_t key_size, void *value);
/* The value that the key had, or NULL. */
void *hashmap_remove(struct hashmap *map, const void *key, size_t key_size);
/* `free_value` may be NULL. */
void hashmap_clear(struct hashmap *map, void (*free_value)(void *));
void *hashmap_next(const struct hashmap *map, struct hashmap_cursor *cursor);

/* The body may remove the current entry, and must not add any. */
#define HASHMAP_FOR_EACH(value, map) \
	for (struct hashmap_cursor cursor_ = {}; ((value) = hashmap_next((map), &cursor_));)
