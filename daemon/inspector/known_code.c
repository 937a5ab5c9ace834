#include "inspector/known_code.h"

#include "base/array.h"
#include "base/text.h"
#include "inspector/inference.h"

/* glibc's loader has _start and _dl_start_user in a short gap between unwind entries. */
#define LONGEST_ENTRY_GAP 128
/* Where nothing shows its end, enough to cover the entry's call: glibc 2.12's ends at 41. */
#define ENTRY_SIZE 44
#define LONGEST_PATTERN 16

struct pattern {
	const char *code;
	size_t size;
	int from; /* where the rule starts, from the start of the code */
	enum rule_kind kind;
};

#define PATTERN(code, from, kind)                  \
	{                                          \
		code, sizeof(code) - 1, from, kind \
	}

/* A handler returns to a trampoline's first byte, and callers are looked up one byte earlier. */
static const struct pattern patterns[] = {
#ifdef ARCH_X86
	/* mov $SYS_rt_sigreturn, %rax; syscall */
	PATTERN("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", -1, RULE_SIGNAL),
	/* The child in musl's __clone: xor %ebp, %ebp; pop %rdi; call *%r9; mov %eax, %edi */
	PATTERN("\x31\xed\x5f\x41\xff\xd1\x89\xc7", 0, RULE_END),
	/* The bottom of makecontext's stacks: [endbr64;] mov %rbx, %rsp; mov (%rsp), %rdi; test */
	PATTERN("\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff", -1, RULE_END),
	PATTERN("\xf3\x0f\x1e\xfa\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff", -1, RULE_END),
#else
	/* mov x8, #SYS_rt_sigreturn; svc #0 */
	PATTERN("\x68\x11\x80\xd2\x01\x00\x00\xd4", -1, RULE_SIGNAL),
	/* The child in musl's __clone: ldp x1, x0, [sp], #16; blr x1; mov x8, #SYS_exit */
	PATTERN("\xe1\x03\xc1\xa8\x20\x00\x3f\xd6\xa8\x0b\x80\xd2", 0, RULE_END),
#endif
};

static void add_pattern(const struct elf_file *file, const struct pattern *pattern,
			struct row_writer *writer)
{
	const struct elf_segment *segment = elf_segment_of_address(file, writer->start);
	uint64_t start = writer->start - MIN(pattern->size, writer->start - segment->address);
	struct extent code = elf_bytes_at(file, start);
	struct row_writer found = rows_begin(writer->start, writer->end);

	code = extent_slice(&code, 0, writer->end - start + pattern->size);
	for (int64_t at = extent_find(&code, 0, pattern->code, pattern->size); at >= 0;
	     at = extent_find(&code, (uint64_t)at + 1, pattern->code, pattern->size)) {
		uint64_t address = start + (uint64_t)at;

		rows_add(&found, address + (uint64_t)pattern->from, address + pattern->size,
			 &(struct unwind_rule){ .kind = pattern->kind });
	}
	rows_fill(writer, &found);
}

bool known_code_is_trampoline(const struct elf_file *file, uint64_t address)
{
	struct extent bytes = elf_bytes_at(file, address);
	char code[LONGEST_PATTERN] = {};

	extent_read(&bytes, 0, code, MIN(bytes.size, sizeof(code)));
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (patterns[i].from < 0 && !memcmp(code, patterns[i].code, patterns[i].size))
			return true;
	return false;
}

static bool soname_starts_with(const struct elf_file *file, const char *prefix)
{
	struct extent names = elf_dynamic_table(file, DT_STRTAB, DT_STRSZ);
	char name[16];

	extent_text(&names, elf_dynamic_value(file, DT_SONAME), name, sizeof(name));
	return text_after(name, prefix);
}

/* Some linkers give a plain library an entry point too: whatever function comes first. */
static bool can_be_started(const struct elf_file *file)
{
	return file->header.e_type == ET_EXEC || file->has_interpreter ||
	       elf_dynamic_value(file, DT_FLAGS_1) & DF_1_PIE || soname_starts_with(file, "ld-") ||
	       soname_starts_with(file, "libc.");
}

void known_code_entry(const struct elf_file *file, struct cfi_table *eh_frame,
		      struct row_writer *writer)
{
	uint64_t entry = file->header.e_entry, start, end;

	if (!entry || entry >= writer->end || entry + CODE_PAGE_SIZE < writer->start ||
	    !can_be_started(file))
		return;
	if (!cfi_table_bounds(eh_frame, entry, &start, &end)) {
		end = cfi_table_next_start(eh_frame, entry);
		if (end - entry > LONGEST_ENTRY_GAP)
			end = entry + ENTRY_SIZE;
	}
	rows_fill_range(writer, entry, end, &(struct unwind_rule){ .kind = RULE_END });
}

bool known_code_may_be_in(const struct elf_file *file)
{
	/* It is in glibc, or in a file that needs no other: musl, the vDSO, a static one. */
	return !elf_dynamic_value(file, DT_NEEDED) || soname_starts_with(file, "libc.so");
}

void known_code_patterns(const struct elf_file *file, struct row_writer *writer)
{
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		add_pattern(file, &patterns[i], writer);
}

/* musl itself, or a program that holds it: both start with the same few instructions. */
static bool holds_musl(const struct elf_file *file)
{
#ifdef ARCH_X86
	/* xor %rbp, %rbp; mov %rsp, %rdi; lea _DYNAMIC, %rsi */
	static const char start[] = "\x48\x31\xed\x48\x89\xe7\x48\x8d\x35";
#else
	/* mov x29, #0; mov x30, #0; mov x0, sp */
	static const char start[] = "\x1d\x00\x80\xd2\x1e\x00\x80\xd2\xe0\x03\x00\x91";
#endif
	struct extent entry = elf_bytes_at(file, file->header.e_entry);
	char code[sizeof(start) - 1];

	extent_read(&entry, 0, code, sizeof(code));
	return !memcmp(code, start, sizeof(code)) && !elf_dynamic_value(file, DT_NEEDED);
}

/* Only for code that is known to be compiled C: other languages have other conventions. */
void known_code_infer(const struct elf_file *file, struct row_writer *writer)
{
	struct row_writer inferred;
	struct elf_section text;

	if (rows_longest_gap(writer, writer->start, writer->end) < 16 ||
	    !(holds_musl(file) || soname_starts_with(file, "linux-vdso")) ||
	    !elf_section_named(file, ".text", &text))
		return;
	inferred = rows_begin(writer->start, writer->end);
	infer_rows(&text.bytes, text.header.sh_addr, &inferred);
	rows_fill(writer, &inferred);
}
