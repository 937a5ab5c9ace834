#include "inspector/dwarf_lines.h"

#include <dwarf.h>
#include <limits.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hashmap.h"
#include "inspector/address_index.h"
#include "inspector/debug_file.h"
#include "inspector/demangle.h"
#include "inspector/dwarf_sections.h"

/* Of this thread's CPU time, for one step: indexing a file, or naming one address. */
#define TIME_BUDGET_NS SECOND_NS
#define ENTRIES_BETWEEN_CLOCK_READS 4096
#define MAX_DEPTH 128
#define MAX_RANGES_PER_ENTRY (1U << 20)
/* Folded and discarded functions share an address with the one that is there. */
#define MAX_CANDIDATES 8
/* libdw does not tell what it allocates; these are estimates. */
#define LIBDW_BYTES_PER_UNIT 1536
#define LIBDW_BYTES_PER_USED_UNIT 16384
#define LIBDW_BYTES_PER_LINE 64

struct dwarf_lines {
	struct dwarf_sections sections, shared_sections;
	Dwarf *dwarf, *shared;
	struct address_index units; /* to the offset of the unit's entry */
	size_t unit_count;
	struct hashmap functions; /* by that offset: an address_index of the unit's functions */
	size_t budget, cached;
	uint64_t deadline_ns;
	unsigned entries_seen;
	bool out_of_time;
};

bool dwarf_is_present(const struct elf_file *file)
{
	struct elf_section section;

	return elf_section_named(file, ".debug_info", &section);
}

static void start_clock(struct dwarf_lines *lines)
{
	lines->deadline_ns = 0;
	lines->entries_seen = 0;
}

static bool has_time(struct dwarf_lines *lines)
{
	if (++lines->entries_seen % ENTRIES_BETWEEN_CLOCK_READS == 0) {
		uint64_t now = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		lines->deadline_ns = lines->deadline_ns ?: now + TIME_BUDGET_NS;
		lines->out_of_time |= now > lines->deadline_ns;
	}
	return !lines->out_of_time;
}

static void index_ranges(struct dwarf_lines *lines, Dwarf_Die *entry, struct address_index *index)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	for (unsigned i = 0; i < MAX_RANGES_PER_ENTRY && has_time(lines); i++) {
		next = dwarf_ranges(entry, next, &base, &start, &end);
		if (next <= 0)
			break;
		/* A linker moves what it has discarded to address 0 or 1. */
		if (start > 1 && start < end &&
		    address_index_add(index,
				      (struct address_entry){ start, dwarf_dieoffset(entry) }))
			break;
	}
}

static void index_units(struct dwarf_lines *lines)
{
	Dwarf_Off offset = 0, next;
	size_t header_size;

	while (has_time(lines) && dwarf_lines_memory(lines) <= lines->budget &&
	       !dwarf_nextcu(lines->dwarf, offset, &next, &header_size, NULL, NULL, NULL)) {
		Dwarf_Die unit;

		if (dwarf_offdie(lines->dwarf, offset + header_size, &unit))
			index_ranges(lines, &unit, &lines->units);
		lines->unit_count++;
		offset = next;
	}
	address_index_finish(&lines->units);
}

static void free_index(void *index)
{
	address_index_clear(index);
	free(index);
}

static void forget_units(struct dwarf_lines *lines)
{
	hashmap_clear(&lines->functions, free_index);
	dwarf_end(TAKE_PTR(lines->dwarf));
	dwarf_end(TAKE_PTR(lines->shared));
	lines->cached = 0;
}

/* Only a new handle makes libdw give back the line tables that it has decoded. */
static int restart_libdw(struct dwarf_lines *lines)
{
	forget_units(lines);
	lines->dwarf = dwarf_begin_elf(lines->sections.elf, DWARF_C_READ, NULL);
	if (!lines->dwarf)
		return -ENOENT;
	if (lines->shared_sections.elf)
		lines->shared = dwarf_begin_elf(lines->shared_sections.elf, DWARF_C_READ, NULL);
	if (lines->shared)
		dwarf_setalt(lines->dwarf, lines->shared);
	return 0;
}

static int load_sections(struct dwarf_lines *lines, const struct elf_file *file,
			 const struct finder *finder)
{
	/* A quarter of the budget is kept for what libdw decodes. */
	size_t limit = lines->budget - lines->budget / 4;
	AUTO(elf_file_free) struct elf_file *shared = NULL;
	uint64_t own_size = dwarf_sections_size(file);
	int error;

	if (own_size > limit)
		return -EFBIG;
	error = debug_file_find_shared(file, finder, &shared);
	if (!error)
		error = dwarf_sections_load(&lines->shared_sections, shared, limit - own_size);
	if (error == -EFBIG || error == -EINPROGRESS)
		return error;
	return dwarf_sections_load(&lines->sections, file, limit);
}

int dwarf_lines_open(const struct elf_file *file, const struct finder *finder, size_t budget,
		     struct dwarf_lines **out)
{
	AUTO(dwarf_lines_free) struct dwarf_lines *lines = NULL;
	int error;

	if (!dwarf_is_present(file))
		return -ENOENT;
	lines = calloc(1, sizeof(*lines));
	if (!lines)
		return -ENOMEM;
	lines->budget = budget;
	error = load_sections(lines, file, finder) ?: restart_libdw(lines);
	if (error)
		return error;
	index_units(lines);
	if (lines->out_of_time || dwarf_lines_memory(lines) > budget)
		return -EFBIG;
	*out = TAKE_PTR(lines);
	return 0;
}

void dwarf_lines_free(struct dwarf_lines *lines)
{
	if (!lines)
		return;
	forget_units(lines);
	address_index_clear(&lines->units);
	dwarf_sections_clear(&lines->sections);
	dwarf_sections_clear(&lines->shared_sections);
	free(lines);
}

size_t dwarf_lines_memory(const struct dwarf_lines *lines)
{
	if (!lines)
		return 0;
	return lines->sections.size + lines->shared_sections.size + lines->cached +
	       lines->unit_count * LIBDW_BYTES_PER_UNIT + address_index_memory(&lines->units);
}

static bool find_entry(struct dwarf_lines *lines, const struct address_index *index,
		       uint64_t address, Dwarf_Die *entry)
{
	size_t rank = address_index_rank(index, address), first;

	if (!rank)
		return false;
	/* Each unit that uses a template lists it; the linker has kept the first one's code. */
	first = address_index_rank(index, index->entries[rank - 1].address - 1);
	for (size_t i = first; i < MIN(rank, first + MAX_CANDIDATES); i++)
		if (dwarf_offdie(lines->dwarf, index->entries[i].value, entry) &&
		    dwarf_haspc(entry, address) > 0)
			return true;
	return false;
}

/* Functions can be defined inside namespaces, classes and other functions. */
static void index_functions(struct dwarf_lines *lines, Dwarf_Die *unit, struct address_index *index)
{
	Dwarf_Die path[MAX_DEPTH];
	int depth = dwarf_child(unit, &path[0]) ? -1 : 0;

	while (depth >= 0 && has_time(lines)) {
		Dwarf_Die *entry = &path[depth];
		int tag = dwarf_tag(entry);

		if (tag == DW_TAG_subprogram)
			index_ranges(lines, entry, index);
		if (tag != DW_TAG_inlined_subroutine && depth + 1 < MAX_DEPTH &&
		    !dwarf_child(entry, &path[depth + 1])) {
			depth++;
			continue;
		}
		while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]))
			depth--;
	}
	address_index_finish(index);
}

static const struct address_index *functions_of(struct dwarf_lines *lines, Dwarf_Die *unit)
{
	Dwarf_Off key = dwarf_dieoffset(unit);
	struct address_index *index = hashmap_get(&lines->functions, &key, sizeof(key));
	Dwarf_Lines *table;
	size_t line_count;

	if (index)
		return index;
	index = calloc(1, sizeof(*index));
	if (!index || hashmap_put(&lines->functions, &key, sizeof(key), index)) {
		free(index);
		return NULL;
	}
	index_functions(lines, unit, index);
	if (dwarf_getsrclines(unit, &table, &line_count))
		line_count = 0;
	lines->cached += LIBDW_BYTES_PER_USED_UNIT + line_count * LIBDW_BYTES_PER_LINE +
			 address_index_memory(index);
	return index;
}

/* Follows `chain[0]`, a function, down through the calls inlined at an address. Gives the count. */
static size_t follow_inlines(struct dwarf_lines *lines, uint64_t address, Dwarf_Die *chain)
{
	size_t count = 1;
	Dwarf_Die entry;
	int end = dwarf_child(&chain[0], &entry);

	while (!end && count < MAX_DEPTH && has_time(lines)) {
		int tag = dwarf_tag(&entry);

		if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
		     tag == DW_TAG_try_block || tag == DW_TAG_catch_block) &&
		    dwarf_haspc(&entry, address) > 0) {
			if (tag == DW_TAG_inlined_subroutine)
				chain[count++] = entry;
			end = dwarf_child(&entry, &entry);
		} else {
			end = dwarf_siblingof(&entry, &entry);
		}
	}
	return count;
}

static const char *text_attribute(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static const char *function_name(Dwarf_Die *entry, char *to, size_t capacity)
{
	const char *linkage = text_attribute(entry, DW_AT_linkage_name)
				      ?: text_attribute(entry, DW_AT_MIPS_linkage_name);

	/* In C, a linkage name is an internal alias. */
	if (linkage && is_mangled(linkage))
		return demangle(linkage, to, capacity);
	return text_attribute(entry, DW_AT_name);
}

struct position {
	const char *file;
	uint32_t line;
};

static struct position position_of_address(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	int line;

	if (!row || dwarf_lineno(row, &line))
		return (struct position){};
	return (struct position){ dwarf_linesrc(row, NULL, NULL), (uint32_t)line };
}

static struct position position_of_call(Dwarf_Die *unit, Dwarf_Die *inlined)
{
	struct position position = {};
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word value;

	if (!dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &value))
		position.line = (uint32_t)value;
	if (!dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &value) &&
	    !dwarf_getsrcfiles(unit, &files, NULL))
		position.file = dwarf_filesrc(files, value, NULL, NULL);
	return position;
}

static void add_line(struct frame_names *names, const char *function, Dwarf_Die *unit,
		     struct position position)
{
	const char *directory = text_attribute(unit, DW_AT_comp_dir);
	char path[PATH_MAX];

	if (position.file && position.file[0] != '/' && directory && directory[0] == '/') {
		snprintf(path, sizeof(path), "%s/%s", directory, position.file);
		position.file = path;
	}
	frame_names_add(names, function, position.file, position.line);
}

int dwarf_lines_name(struct dwarf_lines *lines, uint64_t address, const char *function,
		     struct frame_names *names)
{
	char outermost[FRAME_NAMES_LONGEST_TEXT], inlined[FRAME_NAMES_LONGEST_TEXT];
	const struct address_index *functions;
	Dwarf_Die unit, chain[MAX_DEPTH];
	struct position position;
	size_t count = 0;

	start_clock(lines);
	/* A unit that is too large alone, as after LTO, would be decoded anew for each address. */
	if (dwarf_lines_memory(lines) > lines->budget &&
	    (lines->functions.count == 1 || restart_libdw(lines)))
		return -EFBIG;
	if (!find_entry(lines, &lines->units, address, &unit))
		return -ENOENT;
	functions = functions_of(lines, &unit);
	if (functions && find_entry(lines, functions, address, &chain[0]))
		count = follow_inlines(lines, address, chain);
	if (lines->out_of_time)
		return -EFBIG;
	if (!function && count)
		function = function_name(&chain[0], outermost, sizeof(outermost));
	if (!function)
		return -ENOENT;
	position = position_of_address(&unit, address);
	while (count-- > 1) {
		const char *name = function_name(&chain[count], inlined, sizeof(inlined));

		if (name)
			add_line(names, name, &unit, position);
		position = position_of_call(&unit, &chain[count]);
	}
	add_line(names, function, &unit, position);
	return 0;
}
