#include "runtime/ruby/thread_local.h"

#include <gelf.h>
#include <string.h>
#include <sys/param.h>

/* Further than this from the thread pointer, a descriptor's argument is a pointer instead. */
#define FARTHEST_OFFSET (1L << 22)

#ifdef ARCH_X86
#define RELOCATION_MODULE R_X86_64_DTPMOD64
#define RELOCATION_OFFSET R_X86_64_TPOFF64
#define RELOCATION_DESCRIPTOR R_X86_64_TLSDESC
#else
#define RELOCATION_MODULE R_AARCH64_TLS_DTPMOD
#define RELOCATION_OFFSET R_AARCH64_TLS_TPREL
#define RELOCATION_DESCRIPTOR R_AARCH64_TLSDESC
#endif

static bool find_segment(Elf *elf, uint32_t type, GElf_Phdr *segment)
{
	for (int i = 0; gelf_getphdr(elf, i, segment); i++)
		if (segment->p_type == type)
			return true;
	return false;
}

/* The program's own variables lie next to the thread pointer, as the ABI has it. */
static int64_t program_offset(const GElf_Phdr *segment)
{
	uint64_t mask = MAX(segment->p_align, 1) - 1;

#ifdef ARCH_X86
	return (int64_t)(0 - segment->p_memsz - ((0 - segment->p_vaddr - segment->p_memsz) & mask));
#else
	return (int64_t)(16 + ((segment->p_vaddr - 16) & mask));
#endif
}

/* A vector's entry is one word in musl, and two in glibc. */
static uint64_t vector_entry_size(const struct runtime_target *target)
{
	for (size_t i = 0; i < target->mapping_count; i++)
		if (strstr(target->mappings[i].path, "/ld-musl-"))
			return 8;
	return 16;
}

/* Reads what the dynamic linker has stored for a variable that lies `inside` the block. */
static int follow(const struct runtime_target *target, const GElf_Rela *relocation, uint64_t inside,
		  struct thread_local_block *block)
{
	uint64_t type = GELF_R_TYPE(relocation->r_info);
	uint64_t slot = target->bias + relocation->r_offset;
	int64_t value =
		(int64_t)memory_u64(target->memory, slot + (type == RELOCATION_DESCRIPTOR ? 8 : 0));

	if (!value)
		return -EAGAIN;
	if (value < -FARTHEST_OFFSET || value > FARTHEST_OFFSET)
		return -ENOENT;
	if (type == RELOCATION_MODULE)
		*block = (struct thread_local_block){ value * vector_entry_size(target), 0 };
	else
		*block = (struct thread_local_block){ 0, (int64_t)(value - inside) };
	return 0;
}

static int search_relocations(const struct runtime_target *target, Elf_Data *relocations,
			      Elf_Data *symbols, struct thread_local_block *block)
{
	GElf_Rela relocation;

	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		uint64_t type = GELF_R_TYPE(relocation.r_info);
		int index = (int)GELF_R_SYM(relocation.r_info);
		GElf_Sym symbol = {};

		if (type != RELOCATION_MODULE && type != RELOCATION_OFFSET &&
		    type != RELOCATION_DESCRIPTOR)
			continue;
		if (!index ||
		    (gelf_getsym(symbols, index, &symbol) && symbol.st_shndx != SHN_UNDEF))
			return follow(target, &relocation, symbol.st_value + relocation.r_addend,
				      block);
	}
	return -ENOENT;
}

int thread_local_locate(const struct runtime_target *target, struct thread_local_block *block,
			uint64_t *size)
{
	Elf *elf = image_elf(target->image);
	GElf_Phdr segment, interpreter;
	GElf_Ehdr header;
	int r = -ENOENT;

	if (!gelf_getehdr(elf, &header) || !find_segment(elf, PT_TLS, &segment))
		return -ENOENT;
	*size = segment.p_memsz;
	if (header.e_type == ET_EXEC || find_segment(elf, PT_INTERP, &interpreter)) {
		*block = (struct thread_local_block){ .offset = program_offset(&segment) };
		return 0;
	}
	for (Elf_Scn *section = NULL; r == -ENOENT && (section = elf_nextscn(elf, section));) {
		GElf_Shdr table;

		if (gelf_getshdr(section, &table) && table.sh_type == SHT_RELA)
			r = search_relocations(target, elf_getdata(section, NULL),
					       elf_getdata(elf_getscn(elf, table.sh_link), NULL),
					       block);
	}
	return r;
}
