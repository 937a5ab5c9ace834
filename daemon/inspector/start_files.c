#include "inspector/start_files.h"

#include "base/array.h"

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

void start_files_rows(const struct elf_file *file, struct row_writer *writer)
{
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

void start_files_rows(const struct elf_file *file, struct row_writer *writer)
{
	add_init_or_fini(file, DT_INIT, writer);
	add_init_or_fini(file, DT_FINI, writer);
}
#endif
