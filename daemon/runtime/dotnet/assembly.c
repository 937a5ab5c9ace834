#include "runtime/dotnet/assembly.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "runtime/dotnet_layout.h"

#define DOS_SIGNATURE 0x5a4d /* "MZ" */
#define PE_SIGNATURE 0x4550
#define PE32_PLUS 0x20b
#define CODEVIEW_SIGNATURE 0x53445352 /* "RSDS" */
#define DIRECTORY_DEBUG 6
#define DIRECTORY_CLI 14
#define DEBUG_CODEVIEW 2
#define MAX_SECTIONS 32
#define MAX_DEBUG_ENTRIES 16
#define MAX_NESTING 16

enum {
	TYPE_NAME = 1,
	TYPE_NAMESPACE = 2,
	TYPE_FIRST_METHOD = 5,
	METHOD_NAME = 3,
	NESTED_INNER = 0,
	NESTED_OUTER = 1,
};

struct pe_file {
	struct memory *memory;
	uint64_t base, directories, sections;
	unsigned section_count;
	bool mapped;
};

struct pe_section {
	char name[8];
	uint32_t virtual_size, virtual_offset, file_size, file_offset;
	uint8_t unused[16];
};

struct pe_debug_entry {
	uint32_t flags, stamp, version, type, size, virtual_offset, file_offset;
};

static uint64_t pe_address(const struct pe_file *file, uint32_t offset)
{
	struct pe_section section;

	if (file->mapped)
		return file->base + offset;
	for (uint64_t i = 0; i < MIN(file->section_count, MAX_SECTIONS); i++) {
		memory_read(file->memory, file->sections + i * sizeof(section), &section,
			    sizeof(section));
		if (offset - section.virtual_offset < section.file_size)
			return file->base + section.file_offset + (offset - section.virtual_offset);
	}
	return 0;
}

/* The address that an offset stored at `slot` stands for. */
static uint64_t pe_follow(const struct pe_file *file, uint64_t slot)
{
	return pe_address(file, memory_u32(file->memory, slot));
}

static void find_pdb_guid(const struct pe_file *file, struct assembly *assembly)
{
	uint64_t directory = file->directories + 8ULL * DIRECTORY_DEBUG;
	uint64_t entries = pe_follow(file, directory);
	struct pe_debug_entry entry;
	uint64_t count = memory_u32(file->memory, directory + 4) / sizeof(entry);

	for (uint64_t i = 0; i < MIN(count, MAX_DEBUG_ENTRIES); i++) {
		memory_read(file->memory, entries + i * sizeof(entry), &entry, sizeof(entry));
		/* A precompiled image has another entry, for native code, without a version. */
		if (entry.type != DEBUG_CODEVIEW || !entry.version)
			continue;
		uint64_t data = pe_address(file, entry.virtual_offset);

		assembly->has_pdb =
			memory_u32(file->memory, data) == CODEVIEW_SIGNATURE &&
			!memory_read(file->memory, data + 4, assembly->pdb_guid, PDB_GUID_SIZE);
	}
}

int assembly_open(struct assembly *assembly, struct memory *memory, uint64_t base, bool mapped)
{
	uint64_t header = base + memory_u32(memory, base + PE_HEADER_POINTER),
		 optional = header + 24;
	struct pe_file file = {
		.memory = memory,
		.base = base,
		.directories = optional + (memory_u16(memory, optional) == PE32_PLUS ? 112 : 96),
		.sections = optional + memory_u16(memory, header + 20),
		.section_count = memory_u16(memory, header + 6),
		.mapped = mapped,
	};

	if (memory_u16(memory, base) != DOS_SIGNATURE || memory_u32(memory, header) != PE_SIGNATURE)
		return -ENOEXEC;
	assembly->has_pdb = false;
	find_pdb_guid(&file, assembly);
	uint64_t cli = pe_follow(&file, file.directories + 8ULL * DIRECTORY_CLI);

	return metadata_open(&assembly->metadata, memory, pe_follow(&file, cli + 8));
}

uint32_t assembly_method_type(const struct assembly *assembly, uint32_t method)
{
	if (method > assembly->metadata.rows[TABLE_METHOD])
		return 0;
	return metadata_search(&assembly->metadata, TABLE_TYPE, TYPE_FIRST_METHOD, method);
}

static uint32_t enclosing_type(const struct metadata *metadata, uint32_t type)
{
	uint32_t row = metadata_search(metadata, TABLE_NESTED_TYPE, NESTED_INNER, type);

	if (metadata_cell(metadata, TABLE_NESTED_TYPE, row, NESTED_INNER) != type)
		return 0;
	return metadata_cell(metadata, TABLE_NESTED_TYPE, row, NESTED_OUTER);
}

/* Adds a name and a dot, unless the name is empty. */
static int add_part(const struct metadata *metadata, uint32_t type, unsigned column,
		    struct buffer *out)
{
	size_t start = out->size;
	int r = metadata_string(metadata, metadata_cell(metadata, TABLE_TYPE, type, column), out);

	if (out->size > start)
		buffer_add_byte(out, '.');
	return r;
}

/* C# puts the body of an async method or iterator M into MoveNext of a nested type "<M>d__N". */
static void unwrap_state_machine(struct buffer *out, size_t type_start)
{
	char *type = (char *)out->data + type_start, *end = strrchr(type, '>');

	if (type[0] != '<' || !end || end == type + 1 || end[1] != 'd' ||
	    !text_ends_with(end, ".MoveNext"))
		return;
	memmove(type, type + 1, end - type - 1);
	buffer_truncate(out, type_start + (end - type - 1));
}

int assembly_method_name(const struct assembly *assembly, uint32_t method, struct buffer *out)
{
	const struct metadata *metadata = &assembly->metadata;
	uint32_t types[MAX_NESTING], depth = 0;
	size_t type_start = 0;

	for (uint32_t type = assembly_method_type(assembly, method); type && depth < MAX_NESTING;
	     type = enclosing_type(metadata, type))
		types[depth++] = type;
	if (!depth)
		return -ENOENT;
	int r = add_part(metadata, types[depth - 1], TYPE_NAMESPACE, out);

	while (r == 0 && depth--) {
		type_start = out->size;
		r = add_part(metadata, types[depth], TYPE_NAME, out);
	}
	if (r == 0)
		r = metadata_string(
			metadata, metadata_cell(metadata, TABLE_METHOD, method, METHOD_NAME), out);
	if (r == 0 && out->size)
		unwrap_state_machine(out, type_start);
	return r;
}
