#include "inspector/cfi_table.h"

#include <dwarf.h>

#include "base/array.h"
#include "inspector/cfi_program.h"
#include "inspector/inflate.h"

#define MAX_INFLATED_DEBUG_FRAME (16U << 20)
/* An empty entry, or one that a linker has folded, can share its address with the real one. */
#define MAX_ENTRIES_AT_ONE_ADDRESS 4

static bool read_eh_frame_header(struct cfi_table *table, const struct elf_file *file)
{
	struct extent header = elf_bytes_at(file, file->eh_frame_header);
	uint8_t bytes[20], version, pointer_encoding, count_encoding, table_encoding;
	struct reader reader = reader_of(bytes, MIN(header.size, sizeof(bytes)));
	uint64_t address, count;

	extent_read(&header, 0, bytes, reader.size);
	version = reader_u8(&reader);
	pointer_encoding = reader_u8(&reader);
	count_encoding = reader_u8(&reader);
	table_encoding = reader_u8(&reader);
	address = cfi_read_pointer(&reader, pointer_encoding,
				   file->eh_frame_header + reader.position);
	if (version != 1 || reader.failed)
		return false;
	table->section = (struct cfi_section){ elf_bytes_at(file, address), address };
	count = cfi_read_pointer(&reader, count_encoding, 0);
	if (reader.failed || table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return true;
	/* Entries can lie before the section's start: BOLT keeps the old .eh_frame beside its own.
	 */
	table->section.bytes = file->bytes;
	table->search_table.base = file->eh_frame_header;
	table->search_table.pairs =
		extent_slice(&header, reader.position, count * sizeof(struct pair));
	table->file = file;
	table->indexed = true;
	return true;
}

void cfi_table_of_eh_frame(struct cfi_table *table, const struct elf_file *file)
{
	struct elf_section section;

	*table = (struct cfi_table){};
	if (file->eh_frame_header && read_eh_frame_header(table, file))
		return;
	if (elf_section_named(file, ".eh_frame", &section))
		table->section = (struct cfi_section){ section.bytes, section.header.sh_addr };
}

void cfi_table_of_debug_frame(struct cfi_table *table, const struct elf_file *file)
{
	struct elf_section section;

	*table = (struct cfi_table){ .section.is_debug_frame = true };
	if (!elf_section_named(file, ".debug_frame", &section))
		return;
	if (section_is_compressed(&section))
		table->compressed = section;
	else
		table->section.bytes = section.bytes;
}

bool cfi_table_exists(const struct cfi_table *table)
{
	if (table->file)
		return table->search_table.pairs.size;
	return table->section.bytes.size > sizeof(uint32_t) || table->compressed.bytes.size;
}

static void inflate_section(struct cfi_table *table)
{
	uint64_t size = section_inflated_size(&table->compressed);

	if (!size || size > MAX_INFLATED_DEBUG_FRAME)
		return;
	table->inflated = malloc(size);
	if (table->inflated && !section_inflate(&table->compressed, table->inflated, size))
		table->section.bytes = extent_of_memory(table->inflated, size);
}

static void build_index(struct cfi_table *table)
{
	struct cfi_cursor cursor;
	struct fde fde;

	table->indexed = true;
	if (table->compressed.bytes.size)
		inflate_section(table);
	cfi_cursor_start(&cursor, &table->section);
	for (uint64_t position = 0, next; position <= UINT32_MAX; position = next)
		if (cfi_read_fde(&cursor, position, &fde, &next) &&
		    address_index_add(&table->index, (struct address_entry){ fde.start, position }))
			break;
	address_index_finish(&table->index);
}

/* Reads FDEs in order of address, from either kind of index. */
struct search {
	struct cfi_table *table;
	struct cfi_section section;
	struct cfi_cursor cursor;
	struct pair_cursor entries;
	size_t count;
};

static void search_start(struct search *search, struct cfi_table *table)
{
	if (!table->indexed)
		build_index(table);
	search->table = table;
	search->section = table->section;
	search->count = table->index.count + pair_table_count(&table->search_table);
	cfi_cursor_start(&search->cursor, &search->section);
	if (table->last_cie.program_end)
		search->cursor.last_cie = table->last_cie;
	pair_cursor_start(&search->entries, &table->search_table);
}

static uint64_t search_address(struct search *search, size_t number)
{
	const struct cfi_table *table = search->table;

	if (!table->file)
		return table->index.entries[number].address;
	return pair_address(&search->entries, number);
}

static bool search_fde(struct search *search, size_t number, struct fde *fde)
{
	const struct cfi_table *table = search->table;
	const struct elf_segment *segment;
	uint64_t address, next;

	if (!table->file)
		return cfi_read_fde(&search->cursor, table->index.entries[number].value, fde,
				    &next);
	address = table->search_table.base + (uint64_t)pair_at(&search->entries, number).place;
	segment = elf_segment_of_address(table->file, address);
	if (!segment)
		return false;
	search->section.address = segment->address - segment->offset;
	return cfi_read_fde(&search->cursor, address - search->section.address, fde, &next);
}

/* How many entries start at or below the address. */
static size_t search_rank(struct search *search, uint64_t address)
{
	return search->table->file ? pair_rank(&search->entries, address)
				   : address_index_rank(&search->table->index, address);
}

static size_t first_candidate(struct search *search, size_t rank)
{
	size_t first = rank ? rank - 1 : 0;

	while (first && rank - first < MAX_ENTRIES_AT_ONE_ADDRESS &&
	       search_address(search, first - 1) == search_address(search, first))
		first--;
	return first;
}

void cfi_table_rows(struct cfi_table *table, struct row_writer *writer)
{
	struct search search;
	struct fde fde;

	search_start(&search, table);
	for (size_t i = first_candidate(&search, search_rank(&search, writer->start));
	     i < search.count && search_address(&search, i) < writer->end; i++)
		if (search_fde(&search, i, &fde) && fde.end > writer->written)
			cfi_run_program(&search.cursor, &fde, writer);
}

bool cfi_table_bounds(struct cfi_table *table, uint64_t address, uint64_t *start, uint64_t *end)
{
	struct search search;
	struct fde fde;
	size_t rank;

	search_start(&search, table);
	rank = search_rank(&search, address);
	for (size_t i = first_candidate(&search, rank); i < rank; i++) {
		if (search_fde(&search, i, &fde) && fde.start <= address && address < fde.end) {
			table->last_cie = fde.cie;
			*start = fde.start;
			*end = fde.end;
			return true;
		}
	}
	return false;
}

uint64_t cfi_table_next_start(struct cfi_table *table, uint64_t address)
{
	struct search search;
	size_t rank;

	search_start(&search, table);
	rank = search_rank(&search, address);
	return rank < search.count ? search_address(&search, rank) : UINT64_MAX;
}

size_t cfi_table_memory(const struct cfi_table *table)
{
	return address_index_memory(&table->index) + pair_table_memory(&table->search_table) +
	       (table->inflated ? table->section.bytes.size : 0);
}

void cfi_table_trim(struct cfi_table *table)
{
	pair_table_trim(&table->search_table);
	if (table->file)
		return;
	address_index_clear(&table->index);
	table->indexed = false;
	if (table->inflated)
		table->section.bytes = (struct extent){};
	free(TAKE_PTR(table->inflated));
}
