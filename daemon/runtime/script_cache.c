#include "runtime/script_cache.h"

#include "base/cleanup.h"

#define ENTRY_OVERHEAD 256

static void function_free(void *pointer)
{
	struct script_function *function = pointer;

	buffer_clear(&function->name);
	buffer_clear(&function->file);
	buffer_clear(&function->lines);
	free(function);
}

DEFINE_CLEANUP(struct script_function, function_free)

const struct script_function *script_cache_get(
	struct script_cache *cache, const struct script_key *key,
	bool (*read)(void *context, const struct script_key *key, struct script_function *function),
	void *context)
{
	const struct script_function *known = hashmap_get(&cache->functions, key, sizeof(*key));
	AUTO(function_free) struct script_function *function = NULL;
	size_t bytes;

	if (known)
		return known;
	function = calloc(1, sizeof(*function));
	if (!function || !read(context, key, function) || function->name.failed ||
	    function->file.failed || function->lines.failed)
		return NULL;
	bytes = ENTRY_OVERHEAD + function->name.capacity + function->file.capacity +
		function->lines.capacity;
	if (cache->bytes + bytes > SCRIPT_CACHE_BYTES)
		script_cache_clear(cache);
	if (hashmap_put(&cache->functions, key, sizeof(*key), function) < 0)
		return NULL;
	cache->bytes += bytes;
	return TAKE_PTR(function);
}

void script_cache_clear(struct script_cache *cache)
{
	hashmap_clear(&cache->functions, function_free);
	cache->bytes = 0;
}

long script_read_memory(void *memory, void *to, __u32 size, __u64 address)
{
	return size ? memory_read(memory, address, to, size) : 0;
}
