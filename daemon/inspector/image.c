#include "inspector/image.h"

#include "base/array.h"
#include "base/text.h"
#include "inspector/debug_file.h"
#include "inspector/image_parts.h"
#include "inspector/known_code.h"

_Static_assert(BUILD_ID_TEXT_SIZE == sizeof(((struct elf_file *)0)->build_id), "copied whole");

static void describe(struct image *image)
{
	const struct elf_file *file = image->file;
	struct image_info *info = &image->info;

	text_copy(info->build_id, sizeof(info->build_id), file->build_id);
	for (size_t i = 0; i < file->segment_count; i++) {
		const struct elf_segment *segment = &file->segments[i];

		if (!segment->executable)
			continue;
		if (!info->code_end || segment->offset < info->code_start)
			info->code_start = segment->offset;
		info->code_end = MAX(info->code_end, segment->offset + segment->size);
	}
	info->has_symbols = image->symbols[SYMBOLS_FULL].symbols.size || go_is_present(file);
	info->has_unwind_data = cfi_table_exists(&image->eh_frame) ||
				cfi_table_exists(&image->debug_frame) || go_is_present(file);
}

int image_open(int fd, const struct image_options *options, struct image **out)
{
	AUTO(elf_file_free) struct elf_file *file = NULL;
	AUTO(image_free) struct image *image = NULL;
	int error = elf_file_open(fd, &file);

	if (error)
		return error;
	image = calloc(1, sizeof(*image));
	if (!image)
		return -ENOMEM;
	image->file = TAKE_PTR(file);
	image->path = strdup(options->path ?: "");
	if (!image->path)
		return -ENOMEM;
	image->finder = options->finder;
	image->dwarf_budget = options->dwarf_budget;
	cfi_table_of_eh_frame(&image->eh_frame, image->file);
	cfi_table_of_debug_frame(&image->debug_frame, image->file);
	symbol_table_of_symtab(&image->symbols[SYMBOLS_FULL], image->file);
	symbol_table_of_dynsym(&image->symbols[SYMBOLS_DYNAMIC], image->file);
	image->has_trampolines = known_code_may_be_in(image->file);
	image->stubs = plt_span_of(image->file);
	describe(image);
	/* By the time that names are wanted, the process's mounts can have gone with it. */
	if (!image->info.has_symbols)
		image_debug_file(image);
	*out = TAKE_PTR(image);
	return 0;
}

void image_free(struct image *image)
{
	if (!image)
		return;
	image_trim(image);
	elf_file_free(image->debug);
	elf_file_free(image->file);
	free(image->last_function.name);
	free(image->path);
	free(image);
}

const struct image_info *image_info(const struct image *image)
{
	return &image->info;
}

static size_t file_memory(const struct elf_file *file)
{
	enum {
		LIBELF_BYTES_PER_SECTION = 320
	};

	if (!file)
		return 0;
	return sizeof(*file) + file->memory.size +
	       (size_t)file->header.e_shnum * LIBELF_BYTES_PER_SECTION;
}

size_t image_memory(const struct image *image)
{
	size_t total = sizeof(*image) + file_memory(image->file) + file_memory(image->debug) +
		       file_memory(image->mini) + cfi_table_memory(&image->eh_frame) +
		       cfi_table_memory(&image->debug_frame) +
		       pair_table_memory(&image->go.starts) + dwarf_lines_memory(image->lines);

	for (int source = 0; source < SYMBOL_SOURCE_COUNT; source++)
		total += address_index_memory(&image->symbols[source].index);
	return total;
}

void image_trim(struct image *image)
{
	cfi_table_trim(&image->eh_frame);
	cfi_table_trim(&image->debug_frame);
	pair_table_trim(&image->go.starts);
	for (int source = 0; source < SYMBOL_SOURCE_COUNT; source++)
		symbol_table_trim(&image->symbols[source]);
	if (image->mini) {
		image->symbols[SYMBOLS_MINI] = (struct symbol_table){};
		elf_file_free(TAKE_PTR(image->mini));
		image->tried_mini = false;
	}
	if (image->lines) {
		dwarf_lines_free(TAKE_PTR(image->lines));
		image->tried_lines = false;
	}
}

void image_set_dwarf_budget(struct image *image, size_t bytes)
{
	image->dwarf_budget = bytes;
}

const struct elf_file *image_debug_file(struct image *image)
{
	if (!image->tried_debug) {
		int error = debug_file_find(image->file, image->path, image->finder, &image->debug);

		image->tried_debug = true;
		image->info.awaits_download |= error == -EINPROGRESS;
	}
	return image->debug;
}

struct go_module *image_go_module(struct image *image)
{
	if (!image->tried_go && go_is_present(image->file))
		go_module_find(image->file, &image->go);
	image->tried_go = true;
	return image->go.text ? &image->go : NULL;
}

struct symbol_table *image_symbols(struct image *image, enum symbol_source source)
{
	struct symbol_table *table = &image->symbols[source];

	if (source == SYMBOLS_FULL && !table->symbols.size && image_debug_file(image))
		symbol_table_of_symtab(table, image->debug);
	if (source == SYMBOLS_MINI && !image->tried_mini) {
		image->tried_mini = true;
		if (!image->symbols[SYMBOLS_FULL].symbols.size &&
		    !debug_file_unpack_mini(image->file, &image->mini))
			symbol_table_of_symtab(table, image->mini);
	}
	if (source != SYMBOLS_DYNAMIC && table->symbols.size)
		image->info.has_symbols = true;
	return table;
}

int image_find_export(struct image *image, const char *name, struct image_symbol *symbol)
{
	return symbol_table_find(&image->symbols[SYMBOLS_DYNAMIC], name, symbol) ? 0 : -ENOENT;
}

int image_find_symbol(struct image *image, const char *name, struct image_symbol *symbol)
{
	if (!image_find_export(image, name, symbol) ||
	    symbol_table_find(image_symbols(image, SYMBOLS_FULL), name, symbol) ||
	    symbol_table_find(image_symbols(image, SYMBOLS_MINI), name, symbol))
		return 0;
	return -ENOENT;
}

int image_visit_symbols(struct image *image, const char *prefix,
			void (*visit)(void *context, const struct image_symbol *symbol),
			void *context)
{
	for (int source = 0; source < SYMBOL_SOURCE_COUNT; source++)
		symbol_table_visit(image_symbols(image, source), prefix, visit, context);
	return 0;
}

int image_find_section(struct image *image, const char *name, uint64_t *address, uint64_t *size)
{
	struct elf_section section;

	if (!elf_section_named(image->file, name, &section))
		return -ENOENT;
	*address = section.header.sh_addr;
	*size = section.bytes.size;
	return 0;
}

int image_function_bounds(struct image *image, uint64_t address, uint64_t *start, uint64_t *end)
{
	if (address >= image->last_start && address < image->last_end) {
		*start = image->last_start;
		*end = image->last_end;
		return 0;
	}
	if (!cfi_table_bounds(&image->eh_frame, address, start, end) &&
	    (image_go_module(image) || !cfi_table_bounds(&image->debug_frame, address, start, end)))
		return -ENOENT;
	image->last_start = *start;
	image->last_end = *end;
	return 0;
}

int image_offset_of(const struct image *image, uint64_t address, uint64_t *offset)
{
	const struct elf_segment *segment = elf_segment_of_address(image->file, address);

	if (!segment)
		return -ENOENT;
	*offset = address - segment->address + segment->offset;
	return 0;
}

int image_address_of(const struct image *image, uint64_t offset, uint64_t *address)
{
	const struct elf_segment *segment = elf_segment_of_offset(image->file, offset);

	if (!segment)
		return -ENOENT;
	*address = offset - segment->offset + segment->address;
	return 0;
}

int image_read(struct image *image, uint64_t address, void *to, size_t size)
{
	struct extent bytes = elf_bytes_at(image->file, address);

	return extent_read(&bytes, 0, to, size) ? -ENOENT : 0;
}

const struct elf_file *image_file(const struct image *image)
{
	return image->file;
}
