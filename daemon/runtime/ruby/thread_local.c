#include "runtime/ruby/thread_local.h"

#include <string.h>
#include <sys/param.h>

#include "inspector/elf_file.h"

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

static int search_relocations(const struct runtime_target *target, int64_t address_tag,
			      int64_t size_tag, struct thread_local_block *block)
{
	const struct elf_file *file = image_file(target->image);
	struct extent relocations = elf_dynamic_table(file, address_tag, size_tag);
	struct extent symbols = elf_bytes_at(file, elf_dynamic_value(file, DT_SYMTAB));
	GElf_Rela relocation;
	struct stream stream;

	stream_start(&stream, &relocations);
	for (size_t i = 0; stream_item(&stream, i, &relocation, sizeof(relocation)); i++) {
		uint64_t type = GELF_R_TYPE(relocation.r_info),
			 index = GELF_R_SYM(relocation.r_info);
		GElf_Sym symbol = {};

		if (type != RELOCATION_MODULE && type != RELOCATION_OFFSET &&
		    type != RELOCATION_DESCRIPTOR)
			continue;
		if (index)
			extent_read(&symbols, index * sizeof(symbol), &symbol, sizeof(symbol));
		if (!index || symbol.st_shndx != SHN_UNDEF)
			return follow(target, &relocation, symbol.st_value + relocation.r_addend,
				      block);
	}
	return -ENOENT;
}

int thread_local_locate(const struct runtime_target *target, struct thread_local_block *block,
			uint64_t *size)
{
	const struct elf_file *file = image_file(target->image);

	if (file->thread_locals.p_type != PT_TLS)
		return -ENOENT;
	*size = file->thread_locals.p_memsz;
	if (file->header.e_type == ET_EXEC || file->has_interpreter) {
		*block = (struct thread_local_block){ .offset = program_offset(
							      &file->thread_locals) };
		return 0;
	}

	int r = search_relocations(target, DT_RELA, DT_RELASZ, block);

	return r == -ENOENT ? search_relocations(target, DT_JMPREL, DT_PLTRELSZ, block) : r;
}
