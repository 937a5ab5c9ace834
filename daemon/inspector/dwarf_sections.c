#include "inspector/dwarf_sections.h"

#include "base/array.h"
#include "inspector/inflate.h"

#define NAME_SIZE 24
/* Zeroes after each section end its last string. */
#define PADDED(size) (((size) + 8) & ~7ULL)

static const char names[][NAME_SIZE] = {
	"",
	".shstrtab",
	".debug_info",
	".debug_abbrev",
	".debug_line",
	".debug_line_str",
	".debug_str",
	".debug_str_offsets",
	".debug_addr",
	".debug_ranges",
	".debug_rnglists",
};

enum {
	NAMES_SECTION = 1,
	FIRST_DEBUG_SECTION
};

struct head {
	Elf64_Ehdr file;
	Elf64_Shdr sections[ARRAY_SIZE(names)];
	char names[sizeof(names)];
};

uint64_t dwarf_sections_size(const struct elf_file *file)
{
	uint64_t total = sizeof(struct head);
	struct elf_section section;

	for (size_t i = FIRST_DEBUG_SECTION; i < ARRAY_SIZE(names); i++)
		if (elf_section_named(file, names[i], &section))
			total += PADDED(MIN(section_inflated_size(&section), UINT32_MAX));
	return total;
}

static void write_head(struct head *head, const struct elf_file *file)
{
	head->file = (Elf64_Ehdr){
		.e_type = ET_DYN,
		.e_machine = ELF_MACHINE,
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shoff = offsetof(struct head, sections),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = ARRAY_SIZE(names),
		.e_shstrndx = NAMES_SECTION,
	};
	memcpy(head->file.e_ident, file->header.e_ident, EI_NIDENT);
	memcpy(head->names, names, sizeof(names));
	head->sections[NAMES_SECTION] = (Elf64_Shdr){
		.sh_name = NAMES_SECTION * NAME_SIZE,
		.sh_type = SHT_STRTAB,
		.sh_offset = offsetof(struct head, names),
		.sh_size = sizeof(names),
	};
}

int dwarf_sections_load(struct dwarf_sections *sections, const struct elf_file *file, size_t limit)
{
	uint64_t total = dwarf_sections_size(file), used = sizeof(struct head);
	autofree struct head *head = NULL;

	if (total > MIN(limit, UINT32_MAX))
		return -EFBIG;
	head = calloc(1, total);
	if (!head)
		return -ENOMEM;
	write_head(head, file);
	for (size_t i = FIRST_DEBUG_SECTION; i < ARRAY_SIZE(names); i++) {
		struct elf_section section;
		uint64_t size;

		if (!elf_section_named(file, names[i], &section))
			continue;
		/* Checked again, as the file can change between two reads. */
		size = section_inflated_size(&section);
		if (size >= total - used || section_inflate(&section, (char *)head + used, size))
			return -EBADMSG;
		head->sections[i] = (Elf64_Shdr){
			.sh_name = (Elf64_Word)(i * NAME_SIZE),
			.sh_type = SHT_PROGBITS,
			.sh_offset = used,
			.sh_size = size,
		};
		used += PADDED(size);
	}
	sections->elf = elf_memory((char *)head, total);
	if (!sections->elf)
		return -EBADMSG;
	sections->memory = TAKE_PTR(head);
	sections->size = total;
	return 0;
}

void dwarf_sections_clear(struct dwarf_sections *sections)
{
	elf_end(sections->elf);
	free(sections->memory);
	*sections = (struct dwarf_sections){};
}
