#include "inspector/plt.h"

#include "base/array.h"
#include "base/text.h"

#define STUB_SIZE 16

static const char *const plt_names[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };

static void add_leaf(struct row_writer *writer, uint64_t from, uint64_t to, int32_t pushed)
{
	struct unwind_rule rule = rule_of_leaf(pushed);

	rows_add(writer, from, to, &rule);
}

#ifdef ARCH_X86
#define RELOCATION_IFUNC R_X86_64_IRELATIVE
#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define PUSH_SLOT "\xff\x35"
#define JUMP_SLOT "\xff\x25"
#define PUSH_NUMBER 0x68

static void add_section_rows(const struct elf_section *plt, struct row_writer *writer)
{
	uint64_t start = plt->header.sh_addr, end = start + plt->bytes.size;
	struct unwind_rule lazy = rule_of_leaf(0);
	uint8_t code[2 * STUB_SIZE];

	extent_read(&plt->bytes, 0, code, sizeof(code));
	if (!memcmp(code, PUSH_SLOT, 2)) {
		/* Each stub pushes its number and jumps to the head, which pushes once more. */
		add_leaf(writer, start, start + 6, 8);
		add_leaf(writer, start + 6, start + STUB_SIZE, 16);
		lazy.kind = RULE_PLT;
		lazy.cfa_addend =
			code[STUB_SIZE + 4] == PUSH_NUMBER && !memcmp(code + STUB_SIZE, ENDBR64, 4)
				? 9
				: 11;
		rows_add(writer, start, end, &lazy);
	} else if (!memcmp(code, ENDBR64 "\x41\x53" PUSH_SLOT, 8)) {
		/* mold passes the number in r11, and its head pushes both. */
		add_leaf(writer, start, start + 6, 0);
		add_leaf(writer, start + 6, start + 12, 8);
		add_leaf(writer, start + 12, start + sizeof(code), 16);
	}
	add_leaf(writer, start, end, 0);
}

/* The GOT slot through which the stub jumps, or 0. */
static uint64_t decode_stub(const struct elf_section *plt, uint64_t address, uint64_t *start)
{
	uint64_t position = address - plt->header.sh_addr;
	uint8_t code[STUB_SIZE];
	size_t size = STUB_SIZE;

	/* Without lazy binding or branch tracking, a stub is only its jump and a pad. */
	extent_read(&plt->bytes, 0, code, STUB_SIZE / 2);
	if (!memcmp(code, JUMP_SLOT, 2) && code[6] == 0x66)
		size /= 2;
	position -= position % size;
	*start = plt->header.sh_addr + position;
	extent_read(&plt->bytes, position, code, size);
	for (size_t i = 0; i + 6 <= size; i++) {
		int32_t distance;

		if (memcmp(code + i, JUMP_SLOT, 2) != 0)
			continue;
		memcpy(&distance, code + i + 2, sizeof(distance));
		return *start + i + 6 + (uint64_t)distance;
	}
	return 0;
}
#else
#define RELOCATION_IFUNC R_AARCH64_IRELATIVE
#define BTI_C 0xd503245fU
#define PUSH_X16_X30 0xa9bf7bf0U
#define HEAD_SIZE 32
#define IS_ADRP_X16(word) (((word)&0x9f00001fU) == 0x90000010U)
#define IS_LDR_X17_FROM_X16(word) (((word)&0xffc003ffU) == 0xf9400211U)

static void add_section_rows(const struct elf_section *plt, struct row_writer *writer)
{
	uint64_t start = plt->header.sh_addr;
	uint64_t push = extent_u32(&plt->bytes, 0) == BTI_C ? 4 : 0;

	if (extent_u32(&plt->bytes, push) == PUSH_X16_X30) {
		add_leaf(writer, start, start + push + 4, 0);
		add_leaf(writer, start, start + HEAD_SIZE, 16);
	}
	add_leaf(writer, start, start + plt->bytes.size, 0);
}

/* The GOT slot through which the stub jumps, or 0. A stub has four to six instructions. */
static uint64_t decode_stub(const struct elf_section *plt, uint64_t address, uint64_t *start)
{
	uint64_t position = (address - plt->header.sh_addr) & ~3ULL;

	*start = plt->header.sh_addr;
	if (extent_u32(&plt->bytes, position) == BTI_C)
		position += 4;
	for (int i = 0; i < 6; i++, position -= 4) {
		uint32_t adrp = extent_u32(&plt->bytes, position), load;
		uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

		if (!IS_ADRP_X16(adrp))
			continue;
		load = extent_u32(&plt->bytes, position + 4);
		if (!IS_LDR_X17_FROM_X16(load))
			break;
		*start += position;
		pages = (pages ^ 1U << 20) - (1U << 20);
		return (*start & ~0xfffULL) + (pages << 12) + (load >> 10 & 0xfff) * 8ULL;
	}
	return 0;
}
#endif

void plt_rows(const struct elf_file *file, struct row_writer *writer)
{
	for (size_t i = 0; i < ARRAY_SIZE(plt_names); i++) {
		struct row_writer stubs;
		struct elf_section plt;

		if (!elf_section_named(file, plt_names[i], &plt) ||
		    plt.header.sh_addr >= writer->end ||
		    plt.header.sh_addr + plt.bytes.size <= writer->start)
			continue;
		stubs = rows_begin(writer->start, writer->end);
		add_section_rows(&plt, &stubs);
		rows_fill(writer, &stubs);
	}
}

static bool find_target(const struct extent *relocations, uint64_t first, uint64_t slot,
			struct plt_stub *stub)
{
	struct stream stream;
	Elf64_Rela relocation;

	stream_start(&stream, relocations);
	for (uint64_t i = first; stream_item(&stream, i, &relocation, sizeof(relocation)); i++) {
		if (relocation.r_offset != slot)
			continue;
		stub->symbol = ELF64_R_SYM(relocation.r_info);
		if (ELF64_R_TYPE(relocation.r_info) == RELOCATION_IFUNC)
			stub->resolver = (uint64_t)relocation.r_addend;
		return true;
	}
	return false;
}

static bool is_plt(const struct elf_section *section)
{
	for (size_t i = 0; i < ARRAY_SIZE(plt_names); i++)
		if (text_equal(section->name, plt_names[i]))
			return true;
	return false;
}

struct plt_span plt_span_of(const struct elf_file *file)
{
	struct plt_span span = { UINT64_MAX, 0 };
	struct elf_section section;

	for (size_t i = 1; i < file->header.e_shnum; i++) {
		if (!elf_section_at(file, i, &section) || !is_plt(&section))
			continue;
		span.start = MIN(span.start, section.header.sh_addr);
		span.end = MAX(span.end, section.header.sh_addr + section.bytes.size);
	}
	return span;
}

bool plt_find_stub(const struct elf_file *file, uint64_t address, struct plt_stub *stub)
{
	struct elf_section section;
	struct extent relocations;
	uint64_t slot;

	if (!elf_section_holding(file, address, &section) || !is_plt(&section))
		return false;
	*stub = (struct plt_stub){};
	slot = decode_stub(&section, address, &stub->start);
	if (!slot || (elf_section_named(file, ".rela.plt", &section) &&
		      find_target(&section.bytes, 0, slot, stub)))
		return true;
	/* The relative relocations come first, and can be millions. */
	if (elf_section_named(file, ".rela.dyn", &section)) {
		relocations = section.bytes;
		find_target(&relocations, elf_dynamic_value(file, DT_RELACOUNT), slot, stub);
	}
	return true;
}
