#include "inspector/symbol_table.h"

#include "base/array.h"
#include "base/text.h"

/* How far back a look-up goes through aliases, and through labels inside a function. */
#define MAX_SYMBOLS_TRIED 48
#define MAX_HASH_CHAIN 4096
/* Of the places in a string table where a wanted name occurs. */
#define MAX_NAME_PLACES 65536

/* Of an entry in the index. */
#define DETAIL_LOCAL (1U << 31)
#define DETAIL_LABEL (1U << 30)
#define DETAIL_FUNCTION (1U << 29)
#define DETAIL_SIZE (DETAIL_FUNCTION - 1)

struct gnu_hash_header {
	uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
};

static void use_section(struct symbol_table *table, const struct elf_file *file, uint32_t type)
{
	struct elf_section symbols, names;

	*table = (struct symbol_table){};
	if (elf_section_of_type(file, type, &symbols) &&
	    elf_section_at(file, symbols.header.sh_link, &names)) {
		table->symbols = symbols.bytes;
		table->names = names.bytes;
	}
}

void symbol_table_of_symtab(struct symbol_table *table, const struct elf_file *file)
{
	use_section(table, file, SHT_SYMTAB);
}

struct gnu_hash {
	struct gnu_hash_header header;
	struct extent buckets, chains;
};

static struct gnu_hash gnu_hash_of(const struct extent *bytes)
{
	struct gnu_hash hash;
	uint64_t start, size;

	extent_read(bytes, 0, &hash.header, sizeof(hash.header));
	start = sizeof(hash.header) + hash.header.bloom_words * sizeof(uint64_t);
	size = hash.header.bucket_count * sizeof(uint32_t);
	hash.buckets = extent_slice(bytes, start, size);
	hash.chains = extent_slice(bytes, start + size, UINT64_MAX);
	return hash;
}

static uint32_t gnu_chain_word(const struct gnu_hash *hash, uint64_t symbol)
{
	return extent_u32(&hash->chains, (symbol - hash->header.first_symbol) * sizeof(uint32_t));
}

/* Without section headers, only the hash tables tell how many symbols there are. */
static uint64_t count_dynamic_symbols(const struct symbol_table *table)
{
	struct gnu_hash hash = gnu_hash_of(&table->gnu_hash);
	struct stream stream;
	uint32_t bucket;
	uint64_t last = 0;

	if (table->sysv_hash.size)
		return extent_u32(&table->sysv_hash, sizeof(uint32_t));
	stream_start(&stream, &hash.buckets);
	for (size_t i = 0; stream_item(&stream, i, &bucket, sizeof(bucket)); i++)
		last = MAX(last, bucket);
	if (last < hash.header.first_symbol)
		return hash.header.first_symbol;
	for (int i = 0; i < MAX_HASH_CHAIN && !(gnu_chain_word(&hash, last) & 1); i++)
		last++;
	return last + 1;
}

static struct extent dynamic_bytes(const struct elf_file *file, int64_t tag)
{
	uint64_t address = elf_dynamic_value(file, tag);

	return address ? elf_bytes_at(file, address) : (struct extent){};
}

void symbol_table_of_dynsym(struct symbol_table *table, const struct elf_file *file)
{
	struct extent symbols;

	use_section(table, file, SHT_DYNSYM);
	table->gnu_hash = dynamic_bytes(file, DT_GNU_HASH);
	table->sysv_hash = dynamic_bytes(file, DT_HASH);
	if (table->symbols.size)
		return;
	symbols = dynamic_bytes(file, DT_SYMTAB);
	table->symbols =
		extent_slice(&symbols, 0, count_dynamic_symbols(table) * sizeof(Elf64_Sym));
	table->names = elf_dynamic_table(file, DT_STRTAB, DT_STRSZ);
}

static Elf64_Sym symbol_at(const struct symbol_table *table, uint64_t number)
{
	Elf64_Sym symbol;

	extent_read(&table->symbols, number * sizeof(symbol), &symbol, sizeof(symbol));
	return symbol;
}

/* Without the version that a full table appends: "memcpy@@GLIBC_2.14". */
static const char *name_of(const struct symbol_table *table, uint32_t place, char *to,
			   size_t capacity)
{
	extent_text(&table->names, place, to, capacity);
	to[strcspn(to, "@")] = '\0';
	return to;
}

const char *symbol_table_name(const struct symbol_table *table, uint64_t number, char *to,
			      size_t capacity)
{
	Elf64_Sym symbol = symbol_at(table, number);

	return name_of(table, symbol.st_name, to, capacity);
}

static bool names_code(const Elf64_Sym *symbol, const struct elf_file *program)
{
	const struct elf_segment *segment;
	int type = ELF64_ST_TYPE(symbol->st_info);

	if (!symbol->st_name || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
		return false;
	if (type == STT_FUNC || type == STT_GNU_IFUNC)
		return true;
#ifdef ARCH_ARM64
	/* "$x" and "$d", which mark code and data. */
	if (!symbol->st_size && ELF64_ST_BIND(symbol->st_info) == STB_LOCAL)
		return false;
#endif
	segment = elf_segment_of_address(program, symbol->st_value);
	return type == STT_NOTYPE && segment && segment->executable;
}

/* An entry holds all but the name, so that a look-up reads the file once at most. */
static struct address_entry entry_of(const Elf64_Sym *symbol)
{
	uint32_t detail = MIN(symbol->st_size, DETAIL_SIZE);

	if (ELF64_ST_BIND(symbol->st_info) == STB_LOCAL)
		detail |= DETAIL_LOCAL;
	if (ELF64_ST_TYPE(symbol->st_info) == STT_NOTYPE)
		detail |= DETAIL_LABEL;
	if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
		detail |= DETAIL_FUNCTION;
	return (struct address_entry){ symbol->st_value, symbol->st_name, detail };
}

static void build_index(struct symbol_table *table, const struct elf_file *program)
{
	struct stream stream;
	Elf64_Sym symbol;

	table->indexed = true;
	stream_start(&stream, &table->symbols);
	for (uint32_t i = 0; i < UINT32_MAX && stream_item(&stream, i, &symbol, sizeof(symbol));
	     i++)
		if (names_code(&symbol, program) &&
		    address_index_add(&table->index, entry_of(&symbol)))
			break;
	address_index_finish(&table->index);
}

/* Lower is better: "malloc" before "__libc_malloc" before "__GI___libc_malloc". */
static size_t obscurity(uint32_t detail, const char *name)
{
	bool is_local = detail & DETAIL_LOCAL, is_label = detail & DETAIL_LABEL;
	size_t underscores = text_after(name, "_Z") ? 0 : MIN(strspn(name, "_"), 3);

	if (text_after(name, "__GI_"))
		underscores = 4;
	return ((is_label * 8 + underscores) * 2 + is_local) * SYMBOL_NAME_SIZE + strlen(name);
}

bool symbol_table_lookup(struct symbol_table *table, const struct elf_file *program,
			 uint64_t address, struct symbol_match *match)
{
	size_t rank, best = SIZE_MAX;

	if (!table->indexed)
		build_index(table, program);
	rank = address_index_rank(&table->index, address);
	match->until = rank < table->index.count ? table->index.entries[rank].address : UINT64_MAX;
	for (size_t i = rank; i-- && rank - i <= MAX_SYMBOLS_TRIED;) {
		struct address_entry entry = table->index.entries[i];
		bool found_sized = best != SIZE_MAX && match->size;
		bool is_nearest = entry.address == table->index.entries[rank - 1].address;
		char name[SYMBOL_NAME_SIZE];
		uint32_t size = entry.detail & DETAIL_SIZE;
		size_t score;

		if (found_sized && entry.address != match->address)
			break;
		if (size && address - entry.address >= size) {
			/* Functions do not nest, and a label on one that has ended ends with it. */
			if (is_nearest && !found_sized)
				best = SIZE_MAX;
			if (!is_nearest && entry.detail & DETAIL_FUNCTION)
				break;
			continue;
		}
		if (!size && (found_sized || !is_nearest))
			continue;
		if (size)
			match->until = MIN(match->until, entry.address + size);
		score = obscurity(entry.detail, name_of(table, entry.value, name, sizeof(name)));
		if (name[0] && (score <= best || (size && !found_sized))) {
			best = score;
			match->address = entry.address;
			match->size = size;
			text_copy(match->name, sizeof(match->name), name);
		}
	}
	return best != SIZE_MAX;
}

static bool is_defined_as(const struct symbol_table *table, uint64_t number, const char *name,
			  struct image_symbol *found)
{
	Elf64_Sym symbol = symbol_at(table, number);
	char actual[SYMBOL_NAME_SIZE];

	if (symbol.st_shndx == SHN_UNDEF ||
	    !text_equal(name, name_of(table, symbol.st_name, actual, sizeof(actual))))
		return false;
	*found = (struct image_symbol){ name, symbol.st_value, symbol.st_size };
	return true;
}

static bool find_by_gnu_hash(const struct symbol_table *table, const char *name,
			     struct image_symbol *symbol)
{
	struct gnu_hash hash = gnu_hash_of(&table->gnu_hash);
	uint32_t wanted = (uint32_t)elf_gnu_hash(name);
	uint64_t number;

	if (!hash.header.bucket_count)
		return false;
	number = extent_u32(&hash.buckets, wanted % hash.header.bucket_count * sizeof(uint32_t));
	for (int i = 0; number && i < MAX_HASH_CHAIN; i++, number++) {
		uint32_t word = gnu_chain_word(&hash, number);

		if ((word | 1) == (wanted | 1) && is_defined_as(table, number, name, symbol))
			return true;
		if (word & 1)
			break;
	}
	return false;
}

static bool find_by_sysv_hash(const struct symbol_table *table, const char *name,
			      struct image_symbol *symbol)
{
	const struct extent *words = &table->sysv_hash;
	uint64_t bucket_count = extent_u32(words, 0), number;

	if (!bucket_count)
		return false;
	number = extent_u32(words, (2 + elf_hash(name) % bucket_count) * sizeof(uint32_t));
	for (int i = 0; number && i < MAX_HASH_CHAIN; i++) {
		if (is_defined_as(table, number, name, symbol))
			return true;
		number = extent_u32(words, (2 + bucket_count + number) * sizeof(uint32_t));
	}
	return false;
}

/* One pass over the names and one over the symbols, instead of a read for each symbol. */
static void find_name_places(const struct symbol_table *table, const char *prefix,
			     struct address_index *places)
{
	size_t length = strlen(prefix);
	int64_t place = -1;

	while (places->count < MAX_NAME_PLACES) {
		place = extent_find(&table->names, (uint64_t)(place + 1), prefix, length);
		if (place < 0 || address_index_add(places, (struct address_entry){ place }))
			break;
	}
}

void symbol_table_visit(const struct symbol_table *table, const char *prefix,
			void (*visit)(void *context, const struct image_symbol *symbol),
			void *context)
{
	AUTO_CLEAR(address_index_clear) struct address_index places = {};
	char name[SYMBOL_NAME_SIZE];
	struct stream stream;
	Elf64_Sym symbol;
	bool read_all;

	if (prefix[0])
		find_name_places(table, prefix, &places);
	read_all = !prefix[0] || places.count == MAX_NAME_PLACES;
	if (!read_all && !places.count)
		return;
	stream_start(&stream, &table->symbols);
	for (size_t i = 0; stream_item(&stream, i, &symbol, sizeof(symbol)); i++) {
		size_t rank = address_index_rank(&places, symbol.st_name);

		if (symbol.st_shndx == SHN_UNDEF ||
		    !(read_all || (rank && places.entries[rank - 1].address == symbol.st_name)))
			continue;
		if (text_after(name_of(table, symbol.st_name, name, sizeof(name)), prefix) &&
		    name[0])
			visit(context,
			      &(struct image_symbol){ name, symbol.st_value, symbol.st_size });
	}
}

struct name_search {
	const char *name;
	struct image_symbol *symbol;
	bool found;
};

static void keep_exact_match(void *context, const struct image_symbol *symbol)
{
	struct name_search *search = context;

	/* The last one wins, as global symbols follow the local ones. */
	if (text_equal(symbol->name, search->name)) {
		*search->symbol =
			(struct image_symbol){ search->name, symbol->address, symbol->size };
		search->found = true;
	}
}

bool symbol_table_find(const struct symbol_table *table, const char *name,
		       struct image_symbol *symbol)
{
	struct name_search search = { name, symbol };

	if (table->gnu_hash.size)
		return find_by_gnu_hash(table, name, symbol);
	if (table->sysv_hash.size)
		return find_by_sysv_hash(table, name, symbol);
	symbol_table_visit(table, name, keep_exact_match, &search);
	return search.found;
}

void symbol_table_trim(struct symbol_table *table)
{
	address_index_clear(&table->index);
	table->indexed = false;
}
