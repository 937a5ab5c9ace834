#include "base/array.h"
#include "base/text.h"
#include "runtime/ruby/reader.h"

#define OBJECT_CLASS 8
#define SMALLEST_POINTER 4096

/* From symbol.c: arrays of so many IDs each, with the name and then the symbol of every ID. */
#define IDS_PER_ARRAY 512
#define ID_SCOPE_BITS 4
#define MOST_CLASS_VARIABLES 64

static const struct version {
	uint32_t version;
	struct ruby_offsets offsets;
} versions[] = {
#include "runtime/ruby/versions.inc"
};

const struct ruby_offsets *ruby_find_offsets(uint32_t version)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (versions[i].version == version)
			return &versions[i].offsets;
	return NULL;
}

void ruby_reader_start(struct ruby_reader *reader, struct memory *memory,
		       const struct ruby_offsets *offsets)
{
	*reader = (struct ruby_reader){
		.memory = memory,
		.layout = { .body_size = offsets->body_line_index + 8, .offsets = *offsets },
	};
}

static bool is_pointer(uint64_t value)
{
	return value >= SMALLEST_POINTER && value % 8 == 0;
}

uint64_t ruby_flags(const struct ruby_reader *reader, uint64_t value)
{
	return is_pointer(value) ? memory_u64(reader->memory, value) : 0;
}

uint64_t ruby_array_entry(const struct ruby_reader *reader, uint64_t array, uint64_t index)
{
	const struct ruby_offsets *offsets = &reader->layout.offsets;
	uint64_t flags = ruby_flags(reader, array), entries = array + offsets->array_embedded;
	uint64_t length =
		(flags & offsets->array_length_mask) >> __builtin_ctz(offsets->array_length_mask);

	if ((flags & RUBY_TYPE_MASK) != RUBY_ARRAY)
		return 0;
	if (!(flags & RUBY_STORAGE_FLAG)) {
		length = memory_u64(reader->memory, array + offsets->array_length);
		entries = memory_u64(reader->memory, array + offsets->array_data);
	}
	return index < length ? memory_u64(reader->memory, entries + 8 * index) : 0;
}

bool ruby_read_string(const struct ruby_reader *reader, uint64_t string, struct buffer *out)
{
	char bytes[SCRIPT_LONGEST_TEXT];
	struct ruby_text text;

	if (!is_pointer(string) || ruby_locate_text(&reader->layout.offsets, string, &text,
						    script_read_memory, reader->memory))
		return false;
	text.length = MIN(text.length, sizeof(bytes));
	if (script_read_memory(reader->memory, bytes, text.length, text.data))
		return false;
	text_add_repaired(out, bytes, text.length);
	return true;
}

bool ruby_read_id(const struct ruby_reader *reader, uint64_t id, struct buffer *out)
{
	uint64_t serial = id > reader->layout.offsets.last_operator ? id >> ID_SCOPE_BITS : id;
	uint64_t arrays = memory_u64(reader->memory, reader->symbols);
	uint64_t array = ruby_array_entry(reader, arrays, serial / IDS_PER_ARRAY);

	return ruby_read_string(reader, ruby_array_entry(reader, array, serial % IDS_PER_ARRAY * 2),
				out);
}

/* In 3.1 a class has a table of variables, whose entries are a hash, an ID and a value. */
static uint64_t find_in_table(const struct ruby_reader *reader, uint64_t owner, const char *name)
{
	const struct ruby_offsets *offsets = &reader->layout.offsets;
	uint64_t extension = memory_u64(reader->memory, owner + offsets->class_extension);
	uint64_t table = memory_u64(reader->memory, extension + offsets->extension_variables);
	uint64_t count = memory_u64(reader->memory, table + offsets->table_count);
	uint64_t entries = memory_u64(reader->memory, table + offsets->table_entries);
	AUTO_CLEAR(buffer_clear) struct buffer key = {};

	for (uint64_t i = 0; i < MIN(count, MOST_CLASS_VARIABLES); i++) {
		uint64_t entry[3];

		memory_read(reader->memory, entries + i * sizeof(entry), entry, sizeof(entry));
		buffer_truncate(&key, 0);
		if (ruby_read_id(reader, entry[1], &key) && text_equal(buffer_text(&key), name))
			return entry[2];
	}
	return 0;
}

/* What became a field of the class in 3.3, and was a hidden variable before. */
static uint64_t read_attribute(const struct ruby_reader *reader, uint64_t owner, uint32_t field,
			       const char *variable)
{
	const struct ruby_offsets *offsets = &reader->layout.offsets;

	if (field)
		return memory_u64(reader->memory, owner + field);
	/* 3.2 names its variables through shapes, but `class` and `module` set this one first. */
	if (offsets->class_variables)
		return memory_u64(reader->memory,
				  memory_u64(reader->memory, owner + offsets->class_variables));
	return find_in_table(reader, owner, variable);
}

static bool is_module(uint64_t flags)
{
	return (flags & RUBY_TYPE_MASK) == RUBY_CLASS || (flags & RUBY_TYPE_MASK) == RUBY_MODULE;
}

bool ruby_read_owner(const struct ruby_reader *reader, uint64_t owner, struct buffer *out)
{
	const struct ruby_offsets *offsets = &reader->layout.offsets;
	AUTO_CLEAR(buffer_clear) struct buffer path = {};
	uint64_t flags = ruby_flags(reader, owner);
	bool singleton = (flags & RUBY_TYPE_MASK) == RUBY_CLASS && flags & offsets->singleton_flag;
	uint8_t first;

	if (singleton) {
		uint64_t attached =
			read_attribute(reader, owner, offsets->class_attached, "__attached__");

		if (memory_u64(reader->memory, attached + OBJECT_CLASS) != owner)
			return false;
		owner = attached;
		flags = ruby_flags(reader, owner);
	}
	if (!is_module(flags) ||
	    !ruby_read_string(reader,
			      read_attribute(reader, owner, offsets->class_path, "__classpath__"),
			      &path))
		return false;
	/* A temporary name holds an address: "#<Class:0x...>::Name". */
	first = *buffer_text(&path);
	if ((first < 'A' || first > 'Z') && first < 0x80)
		return false;
	buffer_printf(out, "%s%c", buffer_text(&path), singleton ? '.' : '#');
	return true;
}
