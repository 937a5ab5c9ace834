/* Chooses among a file's sources of names. */
#include "base/array.h"
#include "inspector/demangle.h"
#include "inspector/image_parts.h"
#include "inspector/known_code.h"

/*
 * A label without a size says nothing of where its code ends. It is believed when the unwind
 * entry starts with it, or when there is none and the table would also list what came next.
 */
static bool label_reaches(struct image *image, enum symbol_source source, uint64_t label,
			  uint64_t address)
{
	struct elf_section section;
	uint64_t start, end;

	if (!image_function_bounds(image, address, &start, &end))
		return start <= label && (source != SYMBOLS_DYNAMIC || start == label);
	return source == SYMBOLS_FULL && cfi_table_next_start(&image->eh_frame, label) > address &&
	       elf_section_holding(image->file, address, &section) &&
	       section.header.sh_addr <= label;
}

static bool find_symbol(struct image *image, uint64_t address, struct symbol_match *match)
{
	uint64_t until = UINT64_MAX;
	bool found = false;

	for (int source = 0; source < SYMBOL_SOURCE_COUNT && !found; source++) {
		found = symbol_table_lookup(image_symbols(image, source), image->file, address,
					    match);
		until = MIN(until, match->until);
		if (found && !match->size) {
			found = label_reaches(image, source, match->address, address);
			until = address;
		}
	}
	match->until = until;
	return found;
}

/* Demangled, or NULL. */
static const char *function_at(struct image *image, uint64_t address)
{
	struct last_function *last = &image->last_function;
	char plain[FRAME_NAMES_LONGEST_TEXT];
	struct symbol_match symbol;

	if (address < last->from || address >= last->until) {
		bool found = find_symbol(image, address, &symbol);

		free(last->name);
		*last = (struct last_function){
			address, symbol.until,
			found ? strdup(demangle(symbol.name, plain, sizeof(plain))) : NULL
		};
	}
	return last->name;
}

static void name_stub(struct image *image, const struct plt_stub *stub, struct frame_names *names)
{
	char plain[FRAME_NAMES_LONGEST_TEXT], name[FRAME_NAMES_LONGEST_TEXT];
	struct symbol_match target;

	if (stub->symbol)
		symbol_table_name(&image->symbols[SYMBOLS_DYNAMIC], stub->symbol, target.name,
				  sizeof(target.name));
	else if (!stub->resolver || !find_symbol(image, stub->resolver, &target))
		target.name[0] = '\0';
	if (!target.name[0]) {
		image_offset_of(image, stub->start, &names->function_start);
		return;
	}
	snprintf(name, sizeof(name), "%s@plt", demangle(target.name, plain, sizeof(plain)));
	frame_names_add(names, name, NULL, 0);
}

static struct dwarf_lines *load_lines(struct image *image)
{
	const struct elf_file *holder = image->file;
	int error;

	if (image->tried_lines || !image->dwarf_budget)
		return image->lines;
	image->tried_lines = true;
	if (!dwarf_is_present(holder))
		holder = image_debug_file(image);
	if (!holder)
		return NULL;
	error = dwarf_lines_open(holder, image->finder, image->dwarf_budget, &image->lines);
	image->info.dwarf_over_budget |= error == -EFBIG;
	image->info.awaits_download |= error == -EINPROGRESS;
	return image->lines;
}

static bool name_from_dwarf(struct image *image, uint64_t address, const char *function,
			    struct frame_names *names)
{
	struct dwarf_lines *lines = load_lines(image);
	int error = lines ? dwarf_lines_name(lines, address, function, names) : -ENOENT;

	if (error == -EFBIG) {
		image->info.dwarf_over_budget = true;
		dwarf_lines_free(TAKE_PTR(image->lines));
	}
	return !error;
}

void image_name_unchecked(struct image *image, uint64_t offset, struct frame_names *names)
{
	struct go_module *go = image_go_module(image);
	uint64_t address, start, end;
	const char *function;
	struct plt_stub stub;

	if (image_address_of(image, offset, &address))
		return;
	/* The byte before a trampoline is no call, and belongs to another function. */
	address += image->has_trampolines && known_code_is_trampoline(image->file, address + 1);
	if (go && go_table_name(go, address, names))
		return;
	if (address >= image->stubs.start && address < image->stubs.end &&
	    plt_find_stub(image->file, address, &stub)) {
		name_stub(image, &stub, names);
		return;
	}
	function = function_at(image, address);
	if (name_from_dwarf(image, address, function, names))
		return;
	if (function)
		frame_names_add(names, function, NULL, 0);
	else if (!image_function_bounds(image, address, &start, &end))
		image_offset_of(image, start, &names->function_start);
}

bool image_is_intact(const struct image *image)
{
	return !elf_file_has_changed(image->file);
}

void image_name(struct image *image, uint64_t offset, struct frame_names *names)
{
	frame_names_reset(names);
	names->kind = FRAME_NATIVE;
	if (image_is_intact(image))
		image_name_unchecked(image, offset, names);
}
