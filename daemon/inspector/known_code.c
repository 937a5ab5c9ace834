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
static void add_inferred(const struct elf_file *file, struct row_writer *writer)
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

/*
 * These run once, but they are the first code that a file runs, so a short-lived process spends
 * real time in their page faults.
 */
#ifdef ARCH_X86
#define LONGEST_ROUTINE 64
#define ENDBR64 "\xf3\x0f\x1e\xfa"

struct routine {
	uint64_t start;
	uint8_t code[LONGEST_ROUTINE];
	size_t body; /* past the landing pad */
};

static bool read_routine(const struct elf_file *file, uint64_t address,
			 const struct row_writer *writer, struct routine *routine)
{
	struct extent bytes = elf_bytes_at(file, address);

	if (!address || address >= writer->end || address + LONGEST_ROUTINE <= writer->start)
		return false;
	*routine = (struct routine){ .start = address };
	extent_read(&bytes, 0, routine->code, MIN(bytes.size, LONGEST_ROUTINE));
	routine->body = memcmp(routine->code, ENDBR64, 4) ? 0 : 4;
	return true;
}

/* The address after the first occurrence of some code, or 0. */
static uint64_t after(const struct routine *routine, const char *code)
{
	const uint8_t *found = memmem(routine->code, LONGEST_ROUTINE, code, strlen(code));

	return found ? routine->start + (uint64_t)(found - routine->code) + strlen(code) : 0;
}

/* For a routine with one word on the stack from `pushed` up to `popped`. */
static void add_routine(const struct routine *routine, uint64_t pushed, uint64_t popped,
			uint64_t end, bool saves_fp, struct row_writer *writer)
{
	struct unwind_rule outside = rule_of_leaf(0), inside = rule_of_leaf(8);
	struct row_writer rows;

	if (!pushed || popped <= pushed || end <= popped)
		return;
	if (saves_fp) {
		inside.fp_place = PLACE_CFA;
		inside.fp_offset = -16;
	}
	rows = rows_begin(writer->start, writer->end);
	rows_add(&rows, routine->start, pushed, &outside);
	rows_add(&rows, pushed, popped, &inside);
	rows_add(&rows, popped, end, &outside);
	rows_fill(writer, &rows);
}

/* _init and _fini: sub $8, %rsp; ...; add $8, %rsp; ret */
static void add_init_or_fini(const struct elf_file *file, int64_t tag, struct row_writer *writer)
{
	struct routine routine;
	uint64_t end;

	if (!read_routine(file, elf_dynamic_value(file, tag), writer, &routine))
		return;
	end = after(&routine, "\x48\x83\xc4\x08\xc3");
	add_routine(&routine, after(&routine, "\x48\x83\xec\x08"), end - 1, end, false, writer);
}

/*
 * GCC's crtbegin has two leaves for transactional memory, then __do_global_dtors_aux, which is
 * the first destructor, and then frame_dummy, which jumps to one of the leaves.
 */
static void add_crtbegin(const struct elf_file *file, struct row_writer *writer)
{
	enum {
		LEAVES_SIZE = 0x70,
		DESTRUCTOR_SIZE = 0x40,
		FRAME_DUMMY_SIZE = 9,
		PUSH_AT = 9
	};
	uint64_t destructors = elf_dynamic_value(file, DT_FINI_ARRAY), end;
	struct unwind_rule leaf = rule_of_leaf(0);
	struct routine routine;

	if (!destructors ||
	    !read_routine(file, elf_pointer_at(file, destructors), writer, &routine) ||
	    memcmp(routine.code + routine.body, "\x80\x3d", 2) != 0 ||
	    routine.code[routine.body + PUSH_AT] != 0x55)
		return;
	end = after(&routine, "\x01\x5d\xc3");
	add_routine(&routine, routine.start + routine.body + PUSH_AT + 1, end - 1, end, true,
		    writer);
	if (!end || !routine.body)
		return;
	/* The sizes are those since GCC 8, which also brought the landing pad. */
	if (end - routine.start < DESTRUCTOR_SIZE / 2 + 4)
		end = routine.start + DESTRUCTOR_SIZE * 3 / 4;
	else
		end = routine.start + DESTRUCTOR_SIZE;
	rows_fill_range(writer, routine.start - LEAVES_SIZE, end + FRAME_DUMMY_SIZE, &leaf);
}

void known_code_fallbacks(const struct elf_file *file, struct row_writer *writer)
{
	add_inferred(file, writer);
	add_init_or_fini(file, DT_INIT, writer);
	add_init_or_fini(file, DT_FINI, writer);
	add_crtbegin(file, writer);
}
#else
#define PUSH_FRAME_RECORD 0xa9bf7bfdU

/* Up to its push, _init or _fini is a leaf; after it, the frame pointer serves. */
static void add_init_or_fini(const struct elf_file *file, int64_t tag, struct row_writer *writer)
{
	uint64_t address = elf_dynamic_value(file, tag);
	struct extent code = elf_bytes_at(file, address);
	struct unwind_rule leaf = rule_of_leaf(0);

	for (uint64_t at = 0; address && at <= 4; at += 4)
		if (extent_u32(&code, at) == PUSH_FRAME_RECORD)
			rows_fill_range(writer, address, address + at + 4, &leaf);
}

void known_code_fallbacks(const struct elf_file *file, struct row_writer *writer)
{
	add_inferred(file, writer);
	add_init_or_fini(file, DT_INIT, writer);
	add_init_or_fini(file, DT_FINI, writer);
}
#endif
