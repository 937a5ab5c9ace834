#include "base/hashmap.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

#define FIRST_BUCKET_COUNT 16

struct hashmap_node {
	struct hashmap_node *next;
	void *value;
	uint32_t hash, key_size;
	uint8_t key[];
};

/* The link to the key's node, or the NULL at the end of its chain. */
static struct hashmap_node **find_link(const struct hashmap *map, uint32_t hash, const void *key,
				       size_t key_size)
{
	struct hashmap_node **link = &map->buckets[hash & (map->bucket_count - 1)];

	while (*link && ((*link)->hash != hash || (*link)->key_size != key_size ||
			 memcmp((*link)->key, key, key_size) != 0))
		link = &(*link)->next;
	return link;
}

static int grow(struct hashmap *map)
{
	size_t count = map->bucket_count ? map->bucket_count * 2 : FIRST_BUCKET_COUNT;
	struct hashmap_node **buckets = calloc(count, sizeof(void *));

	if (!buckets)
		return -ENOMEM;
	for (size_t i = 0; i < map->bucket_count; i++) {
		while (map->buckets[i]) {
			struct hashmap_node *node = map->buckets[i];

			map->buckets[i] = node->next;
			node->next = buckets[node->hash & (count - 1)];
			buckets[node->hash & (count - 1)] = node;
		}
	}
	free(map->buckets);
	map->buckets = buckets;
	map->bucket_count = count;
	return 0;
}

void *hashmap_get(const struct hashmap *map, const void *key, size_t key_size)
{
	if (!map->count)
		return NULL;
	const struct hashmap_node *node = *find_link(map, hash_bytes(key, key_size), key, key_size);

	return node ? node->value : NULL;
}

int hashmap_put(struct hashmap *map, const void *key, size_t key_size, void *value)
{
	if (map->count >= map->bucket_count && grow(map) < 0)
		return -ENOMEM;

	uint32_t hash = hash_bytes(key, key_size);
	struct hashmap_node **link = find_link(map, hash, key, key_size);

	if (!*link) {
		struct hashmap_node *node = malloc(sizeof(*node) + key_size);

		if (!node)
			return -ENOMEM;
		*node = (struct hashmap_node){ .hash = hash, .key_size = key_size };
		memcpy(node->key, key, key_size);
		*link = node;
		map->count++;
	}
	(*link)->value = value;
	return 0;
}

void *hashmap_remove(struct hashmap *map, const void *key, size_t key_size)
{
	if (!map->count)
		return NULL;
	struct hashmap_node **link = find_link(map, hash_bytes(key, key_size), key, key_size);
	struct hashmap_node *node = *link;

	if (!node)
		return NULL;
	void *value = node->value;

	*link = node->next;
	free(node);
	map->count--;
	return value;
}

void hashmap_clear(struct hashmap *map, void (*free_value)(void *))
{
	for (size_t i = 0; i < map->bucket_count; i++) {
		while (map->buckets[i]) {
			struct hashmap_node *node = map->buckets[i];

			map->buckets[i] = node->next;
			if (free_value)
				free_value(node->value);
			free(node);
		}
	}
	free(map->buckets);
	*map = (struct hashmap){};
}

void *hashmap_next(const struct hashmap *map, struct hashmap_cursor *cursor)
{
	while (!cursor->next && cursor->bucket < map->bucket_count)
		cursor->next = map->buckets[cursor->bucket++];

	struct hashmap_node *node = cursor->next;

	if (!node)
		return NULL;
	cursor->next = node->next;
	return node->value;
}
