/* The headers of an ELF file. libelf parses them; the contents stay in the file, as extents. */
#pragma once

#include <gelf.h>
#include <time.h>

#include "arch.h"
#include "base/cleanup.h"
#include "inspector/extent.h"

#ifdef ARCH_X86
#define ELF_MACHINE EM_X86_64
#define ELF_RELOCATION_RELATIVE R_X86_64_RELATIVE
#else
#define ELF_MACHINE EM_AARCH64
#define ELF_RELOCATION_RELATIVE R_AARCH64_RELATIVE
#endif

#define ELF_LONGEST_BUILD_ID 64
#define ELF_MAX_SEGMENTS 64

struct elf_segment {
	uint64_t offset, address, size;
	bool executable, writable;
};

struct elf_section {
	const char *name;
	Elf64_Shdr header;
	struct extent bytes; /* as stored, so perhaps compressed */
};

struct elf_file {
	struct file_view view;
	struct extent bytes;
	struct timespec modified;
	struct buffer memory; /* of a file that came out of another */
	Elf *elf;             /* has the headers, and no way to read more */
	Elf64_Ehdr header;
	struct elf_segment segments[ELF_MAX_SEGMENTS];
	size_t segment_count;
	struct extent dynamic;
	uint64_t common_dynamic_values[DT_NUM];
	uint64_t eh_frame_header; /* its address, or 0 */
	Elf64_Phdr thread_locals; /* zeroed when it has none */
	bool has_interpreter;
	char build_id[2 * ELF_LONGEST_BUILD_ID + 1];
};

/* Each takes its input over, even on failure. -ENOEXEC when it is not for this architecture. */
int elf_file_open(int fd, struct elf_file **out);
int elf_file_open_memory(struct buffer *memory, struct elf_file **out);
void elf_file_free(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file, elf_file_free)

/* Whether it has been overwritten since it was opened, so that its bytes mean something else. */
bool elf_file_has_changed(struct elf_file *file);

/* These find only sections that have contents in this file. */
bool elf_section_at(const struct elf_file *file, size_t index, struct elf_section *section);
/* For ".debug_x", also the old compressed ".zdebug_x". */
bool elf_section_named(const struct elf_file *file, const char *name, struct elf_section *section);
bool elf_section_of_type(const struct elf_file *file, uint32_t type, struct elf_section *section);
bool elf_section_holding(const struct elf_file *file, uint64_t address,
			 struct elf_section *section);

/* NULL when no segment holds it. */
const struct elf_segment *elf_segment_of_address(const struct elf_file *file, uint64_t address);
const struct elf_segment *elf_segment_of_offset(const struct elf_file *file, uint64_t offset);
/* The bytes from an address to the end of its segment. */
struct extent elf_bytes_at(const struct elf_file *file, uint64_t address);

/* The first value of a tag in the dynamic segment, or 0. */
uint64_t elf_dynamic_value(const struct elf_file *file, int64_t tag);
/* The table whose address and size two dynamic tags give. */
struct extent elf_dynamic_table(const struct elf_file *file, int64_t address_tag, int64_t size_tag);
/* The pointer stored at an address, which some linkers leave to a relocation; 0 when unknown. */
uint64_t elf_pointer_at(const struct elf_file *file, uint64_t address);

/* `to` holds 2 * size + 1 characters. */
void elf_format_build_id(char *to, const uint8_t *bytes, size_t size);
