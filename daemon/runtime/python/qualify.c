/* Qualified names for 3.9 and 3.10, from the function that owns a code object. */
#include "base/array.h"
#include "runtime/python/reader.h"

#define MOST_ENTRIES 4096
#define MOST_NESTED_CLASSES 2
#define MOST_WRAPPERS 3
#define MOST_CELLS 8
#define MOST_OBJECTS 8192 /* looked at for one name */

#define TYPE_IS_HEAP_TYPE (1UL << 9)
#define TYPE_MAKES_TYPES (1UL << 31)
/* The first field after the header: a cell's content, a descriptor's function, a tuple's size. */
#define FIRST_FIELD 16
#define TUPLE_ITEMS 24
#define TEXT_HASH 24

/* No installed header has these two. They are the same in both versions. */
struct dict_keys {
	uint64_t count, slots, lookup, usable, entries;
};

struct dict_entry {
	uint64_t hash, key, value;
};

struct search {
	const struct python_reader *reader;
	uint64_t code, hash;
	unsigned objects_left;
};

static uint64_t word(const struct search *search, uint64_t address)
{
	return memory_u64(search->reader->memory, address);
}

/* Looks through descriptors, and through decorators that keep the function in their closure. */
// NOLINTNEXTLINE(misc-no-recursion): at most MOST_WRAPPERS deep
static uint64_t search_callable(struct search *search, uint64_t object, unsigned depth)
{
	const struct python_reader *reader = search->reader;
	const struct python_offsets *offsets = &reader->layout.offsets;
	uint64_t closure, cells, found = 0;

	if (!object || depth > MOST_WRAPPERS)
		return 0;
	if (!python_has_type(reader, object, "function")) {
		if (python_has_type(reader, object, "classmethod") ||
		    python_has_type(reader, object, "staticmethod") ||
		    python_has_type(reader, object, "property"))
			return search_callable(search, word(search, object + FIRST_FIELD),
					       depth + 1);
		return 0;
	}
	if (word(search, object + offsets->function_code) == search->code)
		return word(search, object + offsets->function_name);
	closure = word(search, object + offsets->function_closure);
	cells = closure ? word(search, closure + FIRST_FIELD) : 0;
	for (uint64_t i = 0; i < MIN(cells, MOST_CELLS) && !found; i++) {
		uint64_t cell = word(search, closure + TUPLE_ITEMS + 8 * i);

		found = search_callable(search, word(search, cell + FIRST_FIELD), depth + 1);
	}
	return found;
}

static bool is_class(const struct search *search, uint64_t object)
{
	const struct python_offsets *offsets = &search->reader->layout.offsets;
	uint64_t type = word(search, object + offsets->object_type);

	return word(search, type + offsets->type_flags) & TYPE_MAKES_TYPES &&
	       word(search, object + offsets->type_flags) & TYPE_IS_HEAP_TYPE;
}

static void read_entries(const struct search *search, uint64_t dict, struct buffer *entries)
{
	const struct python_reader *reader = search->reader;
	uint64_t address = word(search, dict + reader->layout.offsets.dict_keys);
	struct dict_keys keys;
	size_t index_size;

	memory_read(reader->memory, address, &keys, sizeof(keys));
	index_size = keys.slots <= UINT8_MAX ? 1 : keys.slots <= UINT16_MAX ? 2 : 4;
	if (!memory_append(reader->memory, address + sizeof(keys) + keys.slots * index_size,
			   MIN(keys.entries, MOST_ENTRIES) * sizeof(struct dict_entry), entries))
		buffer_clear(entries);
}

// NOLINTNEXTLINE(misc-no-recursion): at most MOST_NESTED_CLASSES deep
static uint64_t search_dict(struct search *search, uint64_t dict, unsigned depth)
{
	AUTO_CLEAR(buffer_clear) struct buffer bytes = {};
	const struct dict_entry *entries;
	uint64_t found = 0;
	size_t count;

	read_entries(search, dict, &bytes);
	entries = (const void *)bytes.data;
	count = bytes.size / sizeof(*entries);
	for (size_t i = 0; i < count && !found; i++)
		if (entries[i].hash == search->hash)
			found = search_callable(search, entries[i].value, 0);
	if (depth == 0)
		return found;
	for (size_t i = 0; i < count && !found && search->objects_left; i++) {
		uint64_t value = entries[i].value;

		search->objects_left--;
		if (value && is_class(search, value))
			found = search_dict(
				search,
				word(search, value + search->reader->layout.offsets.type_dict),
				depth - 1);
	}
	return found;
}

uint64_t python_find_qualified_name(const struct python_reader *reader, uint64_t globals,
				    uint64_t code, uint64_t name)
{
	struct search search = { reader, code, memory_u64(reader->memory, name + TEXT_HASH),
				 MOST_OBJECTS };
	uint64_t found = 0;

	/* "<module>", "<lambda>" and the like are in no dict. */
	if (memory_u8(reader->memory, name + reader->layout.offsets.text_ascii_data) == '<')
		return 0;
	/* Shallow first: most names are found before any class's attributes are looked into. */
	for (unsigned depth = 1; depth <= MOST_NESTED_CLASSES && !found; depth++)
		found = search_dict(&search, globals, depth);
	return found;
}
