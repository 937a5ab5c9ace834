#include "base/wordmap.h"

#include <stdbool.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"

#define FIRST_CAPACITY 256

/* The entry that holds the key, or the empty one where it belongs. */
static struct wordmap_entry *find(const struct wordmap *map, uint64_t key)
{
	for (size_t i = hash_word(key);; i++) {
		struct wordmap_entry *entry = &map->entries[i & (map->capacity - 1)];

		if (entry->key == key || !entry->key)
			return entry;
	}
}

static bool grow(struct wordmap *map)
{
	size_t capacity = MAX(map->capacity * 2, FIRST_CAPACITY);
	struct wordmap grown = { calloc(capacity, sizeof(*grown.entries)), map->count, capacity };

	if (!grown.entries)
		return false;
	for (size_t i = 0; i < map->capacity; i++)
		if (map->entries[i].key)
			*find(&grown, map->entries[i].key) = map->entries[i];
	free(map->entries);
	*map = grown;
	return true;
}

uint64_t *wordmap_slot(struct wordmap *map, uint64_t key)
{
	if (map->count * 4 >= map->capacity * 3 && !grow(map))
		return NULL;

	struct wordmap_entry *entry = find(map, key);

	map->count += entry->key != key;
	entry->key = key;
	return &entry->value;
}

void wordmap_clear(struct wordmap *map)
{
	free(map->entries);
	*map = (struct wordmap){};
}
