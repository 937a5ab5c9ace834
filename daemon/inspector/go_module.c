#include "inspector/go_module.h"

#include "base/array.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U
#define BUILD_INFO_MAGIC "\xff Go buildinf:"
#define MAX_FALSE_MATCHES 64

/* runtime.pcHeader */
struct header {
	uint32_t magic;
	uint8_t padding[2], instruction_size, pointer_size;
	uint64_t function_count, file_count;
	uint64_t text; /* zero from Go 1.26 */
	uint64_t names, units, files, values, functions;
};

/* Words of runtime.moduledata. */
enum {
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_FUNCTION_DATA_1_18 = 38,
	MODULE_FUNCTION_DATA_1_20 = 40,
	MODULE_WORDS_SEARCHED = 50,
};

static bool find_table_section(const struct elf_file *file, struct elf_section *section)
{
	return elf_section_named(file, ".gopclntab", section) ||
	       elf_section_named(file, ".data.rel.ro.gopclntab", section);
}

bool go_is_present(const struct elf_file *file)
{
	struct elf_section section;

	for (size_t i = 0; !file->header.e_shnum && i < file->segment_count; i++) {
		char magic[sizeof(BUILD_INFO_MAGIC) - 1];

		extent_read(&file->bytes, file->segments[i].offset, magic, sizeof(magic));
		if (!memcmp(magic, BUILD_INFO_MAGIC, sizeof(magic)))
			return true;
	}
	return find_table_section(file, &section) ||
	       elf_section_named(file, ".go.buildinfo", &section);
}

static bool read_header(const struct elf_file *file, uint64_t address, struct header *header)
{
	struct extent bytes = elf_bytes_at(file, address);

	return !extent_read(&bytes, 0, header, sizeof(*header)) &&
	       (header->magic == MAGIC_1_18 || header->magic == MAGIC_1_20) &&
	       header->pointer_size == 8 && header->instruction_size &&
	       header->function_count < bytes.size / 8 && header->names >= sizeof(*header) &&
	       header->names <= header->units && header->units <= header->files &&
	       header->files <= header->values && header->values <= header->functions &&
	       header->functions < bytes.size;
}

/* An external linker merges the table of a position-independent program into other data. */
static uint64_t search_header(const struct elf_file *file, struct header *header)
{
	for (size_t i = file->segment_count; i--;) {
		const struct elf_segment *segment = &file->segments[i];
		struct extent bytes = elf_bytes_at(file, segment->address);
		int64_t at = 0;

		/* The magic number without its first byte, and the padding. */
		while ((at = extent_find(&bytes, (uint64_t)at + 1, "\xff\xff\xff\0\0", 5)) > 0) {
			uint64_t address = segment->address + (uint64_t)at - 1;

			if (address % 8 == 0 &&
			    (extent_u32(&bytes, (uint64_t)at - 1) | 1) == MAGIC_1_20 &&
			    read_header(file, address, header))
				return address;
		}
	}
	return 0;
}

static uint64_t module_word(const struct elf_file *file, uint64_t module, uint64_t word)
{
	return elf_pointer_at(file, module + word * sizeof(uint64_t));
}

/* runtime.moduledata starts with pointers to the header and to the names. */
static uint64_t find_module_data(const struct elf_file *file, uint64_t table, uint64_t names)
{
	struct extent relocations = elf_dynamic_table(file, DT_RELA, DT_RELASZ);
	const uint64_t start[] = { table, names };
	struct elf_section section;
	struct stream stream;
	Elf64_Rela entry;
	int tries = 0;

	if (elf_section_named(file, ".go.module", &section))
		return section.header.sh_addr;
	stream_start(&stream, &relocations);
	for (size_t i = 0; stream_item(&stream, i, &entry, sizeof(entry)); i++)
		if ((uint64_t)entry.r_addend == table && tries++ < MAX_FALSE_MATCHES &&
		    module_word(file, entry.r_offset, MODULE_NAMES) == names)
			return entry.r_offset;
	for (size_t i = file->segment_count; i--;) {
		const struct elf_segment *segment = &file->segments[i];
		struct extent bytes = elf_bytes_at(file, segment->address);
		int64_t at = segment->writable ? extent_find(&bytes, 0, start, sizeof(start)) : -1;

		if (at >= 0)
			return segment->address + (uint64_t)at;
	}
	return 0;
}

static uint64_t find_function_data(const struct elf_file *file, uint64_t module, uint64_t table,
				   const struct header *header)
{
	struct elf_section section;

	if (header->magic == MAGIC_1_18)
		return module_word(file, module, MODULE_FUNCTION_DATA_1_18);
	/* From Go 1.26 it lies at the end of the table, and its word moves with the version. */
	if (!header->text && elf_section_holding(file, table, &section) &&
	    section.header.sh_addr == table) {
		for (int word = MODULE_FUNCTION_DATA_1_20; word < MODULE_WORDS_SEARCHED; word++) {
			uint64_t position = module_word(file, module, word) - table;

			if (position > header->functions && position < section.bytes.size)
				return table + position;
		}
	}
	return module_word(file, module, MODULE_FUNCTION_DATA_1_20);
}

bool go_module_find(const struct elf_file *file, struct go_module *module)
{
	struct elf_section section;
	uint64_t table, data;
	struct header header;
	struct extent bytes;

	if (find_table_section(file, &section))
		table = section.header.sh_addr;
	else
		table = search_header(file, &header);
	if (!table || !read_header(file, table, &header))
		return false;
	bytes = elf_bytes_at(file, table);
	data = find_module_data(file, table, table + header.names);
	*module = (struct go_module){
		.before_1_20 = header.magic == MAGIC_1_18,
		.instruction_size = header.instruction_size,
		.function_count = (uint32_t)header.function_count,
		.text = data ? module_word(file, data, MODULE_TEXT) : header.text,
		.names = extent_slice(&bytes, header.names, header.units - header.names),
		.units = extent_slice(&bytes, header.units, header.files - header.units),
		.files = extent_slice(&bytes, header.files, header.values - header.files),
		.values = extent_slice(&bytes, header.values, header.functions - header.values),
		.functions = extent_slice(&bytes, header.functions, UINT64_MAX),
	};
	module->starts.base = module->text;
	module->starts.pairs =
		extent_slice(&module->functions, 0, module->function_count * sizeof(struct pair));
	if (data)
		module->function_data =
			elf_bytes_at(file, find_function_data(file, data, table, &header));
	return module->text;
}
