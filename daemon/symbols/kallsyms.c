/*
 * A kernel has some 100,000 functions, so they are packed: in address order, each as its distance
 * from the one before and the part of its name that differs. A block starts afresh, and a look-up
 * decodes one block. A name is "module\tfunction", or just the function's; an empty one marks where
 * the function before it ends.
 */
#include "symbols/kallsyms.h"

#include "base/array.h"
#include "base/buffer.h"
#include "base/rank.h"
#include "base/reader.h"
#include "base/text.h"

#define BLOCK_ENTRIES 64
#define MAX_NAME (sizeof(struct kernel_symbol))
#define MAX_SYMBOLS (1 << 21)
#define READ_SIZE 16384
/* The file gives no sizes, and code that was loaded since may lie in any gap. */
#define MAX_FUNCTION_BYTES (128 * 1024)
#define MAX_BPF_PROGRAM_BYTES 4096
#define SMALLEST_PAGE 4096

struct table {
	struct block {
		uint64_t address;
		size_t offset;
	} *blocks;
	size_t block_count, block_capacity;
	struct buffer entries;
};

struct kallsyms {
	struct table kernel, modules;
};

/* Takes symbols in address order, and holds each back until the next shows where it ends. */
struct packer {
	struct table *table;
	size_t count;
	uint64_t packed_address, held_address;
	char packed[MAX_NAME], held[MAX_NAME];
};

struct parser {
	struct packer kernel;
	bool past_text, saw_hidden;
	size_t count;
	/* Modules' symbols come in no order. */
	struct loose {
		uint64_t address;
		size_t name;
	} *loose;
	size_t loose_count, loose_capacity;
	struct buffer loose_names;
};

static void add_varint(struct buffer *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buffer_add_byte(out, (uint8_t)(value | 0x80));
	buffer_add_byte(out, (uint8_t)value);
}

static void pack(struct packer *packer, uint64_t address, const char *name)
{
	struct table *table = packer->table;
	size_t shared = 0, length = strlen(name);

	if (packer->count++ % BLOCK_ENTRIES == 0) {
		if (ARRAY_RESERVE(table->blocks, table->block_capacity, table->block_count + 1) <
		    0) {
			table->entries.failed = true;
			return;
		}
		table->blocks[table->block_count++] =
			(struct block){ address, table->entries.size };
		packer->packed_address = address;
		packer->packed[0] = '\0';
	}
	while (shared < UINT8_MAX && name[shared] && name[shared] == packer->packed[shared])
		shared++;
	add_varint(&table->entries, address - packer->packed_address);
	buffer_add_byte(&table->entries, (uint8_t)shared);
	buffer_add(&table->entries, name + shared, length - shared + 1);
	memcpy(packer->packed, name, length + 1);
	packer->packed_address = address;
}

/* How much of a name is its module and the tab. */
static size_t module_length(const char *name)
{
	const char *tab = strchr(name, '\t');

	return tab ? (size_t)(tab - name) + 1 : 0;
}

/* Packs the held symbol, which has `room` bytes before the next. */
static void release(struct packer *packer, uint64_t room, bool same_owner)
{
	uint64_t address = packer->held_address;
	uint64_t size = SMALLEST_PAGE - address % SMALLEST_PAGE;

	if (text_after(packer->held, "bpf\t"))
		size = MAX_BPF_PROGRAM_BYTES;
	else if (same_owner && room <= MAX_FUNCTION_BYTES)
		size = room;
	pack(packer, address, packer->held);
	if (size < room)
		pack(packer, address + size, "");
}

/* A name with no function in it is data, or the end of the text. */
static void packer_add(struct packer *packer, uint64_t address, const char *name)
{
	size_t module = module_length(name);
	bool is_function = name[module];

	if (address < packer->held_address || (address == packer->held_address && packer->held[0]))
		return;
	if (packer->held[0]) {
		release(packer, address - packer->held_address,
			module == module_length(packer->held) &&
				!memcmp(name, packer->held, module));
		if (!is_function && packer->packed[0])
			pack(packer, address, "");
	}
	packer->held_address = address;
	text_copy(packer->held, sizeof(packer->held), is_function ? name : "");
}

static int packer_finish(struct packer *packer)
{
	struct buffer *entries = &packer->table->entries;

	if (packer->held[0])
		release(packer, UINT64_MAX - packer->held_address, false);

	uint8_t *fitted = entries->data ? realloc(entries->data, entries->size + 1) : NULL;

	if (fitted) {
		entries->data = fitted;
		entries->capacity = entries->size + 1;
	}
	return buffer_status(entries);
}

/* Padding, local labels and sections' bounds: they would take the place of a function's name. */
static bool is_marker(const char *name)
{
	if (name[0] != '_')
		return name[0] == '$' || name[0] == '.';
	return text_after(name, "__pfx_") || text_after(name, "__cfi_") ||
	       text_equal(name, "_text") || text_equal(name, "_stext") ||
	       text_ends_with(name, "_text_start") || text_ends_with(name, "_text_end");
}

static int add_loose(struct parser *parser, uint64_t address, const char *module, const char *name)
{
	if (ARRAY_RESERVE(parser->loose, parser->loose_capacity, parser->loose_count + 1) < 0)
		return -ENOMEM;
	parser->loose[parser->loose_count++] = (struct loose){ address, parser->loose_names.size };
	buffer_printf(&parser->loose_names, "%.63s\t%.511s%c", module, name, '\0');
	return buffer_status(&parser->loose_names);
}

/* "ADDRESS TYPE NAME", then "\t[MODULE]" outside the kernel proper. Other lines are skipped. */
static int parse_line(struct parser *parser, char *line)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);

	if (rest == line || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return 0;
	if (++parser->count > MAX_SYMBOLS)
		return -EFBIG;

	bool is_text = strchr("tTwW", rest[1]);
	char *name = rest + 3, *module = strchr(name, '\t');

	if (!address) {
		parser->saw_hidden |= is_text;
		return 0;
	}
	if (module) {
		*module++ = '\0';
		module += *module == '[';
		module[strcspn(module, "]\t")] = '\0';
		return is_marker(name) ? 0
				       : add_loose(parser, address, module, is_text ? name : "");
	}
	/* What follows is data, and start-up code whose memory has been reused. */
	if (parser->past_text)
		return 0;
	parser->past_text = text_equal(name, "_etext");
	if (parser->past_text || !is_text)
		packer_add(&parser->kernel, address, "");
	else if (!is_marker(name))
		packer_add(&parser->kernel, address, name);
	return 0;
}

static int parse(struct parser *parser, int fd)
{
	char text[READ_SIZE];
	size_t size = 0;

	for (;;) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, text + size, sizeof(text) - size));
		char *line = text, *end;

		if (got <= 0)
			return got < 0 ? -errno : 0;
		size += got;
		for (; (end = memchr(line, '\n', text + size - line)); line = end + 1) {
			*end = '\0';

			int error = parse_line(parser, line);

			if (error)
				return error;
		}
		size -= line - text;
		if (size == sizeof(text))
			return -EBADMSG;
		memmove(text, line, size);
	}
}

static int compare_loose(const void *left, const void *right)
{
	const struct loose *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return (a->name > b->name) - (a->name < b->name);
}

static int pack_modules(struct parser *parser, struct table *table)
{
	struct packer packer = { .table = table };

	if (parser->loose_count)
		qsort(parser->loose, parser->loose_count, sizeof(*parser->loose), compare_loose);
	for (size_t i = 0; i < parser->loose_count; i++)
		packer_add(&packer, parser->loose[i].address,
			   buffer_text(&parser->loose_names) + parser->loose[i].name);
	return packer_finish(&packer);
}

static void parser_clear(struct parser *parser)
{
	free(parser->loose);
	buffer_clear(&parser->loose_names);
}

int kallsyms_read(int fd, struct kallsyms **out)
{
	AUTO(kallsyms_free) struct kallsyms *symbols = calloc(1, sizeof(*symbols));

	if (!symbols)
		return -ENOMEM;

	AUTO_CLEAR(parser_clear) struct parser parser = { .kernel.table = &symbols->kernel };
	int error = parse(&parser, fd);

	error = error ?: packer_finish(&parser.kernel);
	error = error ?: pack_modules(&parser, &symbols->modules);
	if (error)
		return error;
	if (!symbols->kernel.block_count && !symbols->modules.block_count)
		return parser.saw_hidden ? -EPERM : -ENODATA;
	*out = TAKE_PTR(symbols);
	return 0;
}

void kallsyms_free(struct kallsyms *symbols)
{
	if (!symbols)
		return;
	free(symbols->kernel.blocks);
	free(symbols->modules.blocks);
	buffer_clear(&symbols->kernel.entries);
	buffer_clear(&symbols->modules.entries);
	free(symbols);
}

static uint64_t block_address(void *blocks, size_t number)
{
	return ((const struct block *)blocks)[number].address;
}

static bool table_find(const struct table *table, uint64_t address, char name[MAX_NAME])
{
	size_t low = address_rank(block_address, table->blocks, 0, table->block_count, address);

	if (!low)
		return false;

	struct reader reader = reader_of(table->entries.data, table->entries.size);
	uint64_t start = table->blocks[low - 1].address;

	name[0] = '\0';
	reader_seek(&reader, table->blocks[low - 1].offset);
	for (int i = 0; i < BLOCK_ENTRIES && reader_left(&reader); i++) {
		start += reader_uleb(&reader);
		if (start > address)
			break;

		size_t shared = reader_u8(&reader);

		text_copy(name + shared, MAX_NAME - shared, reader_text(&reader));
	}
	return name[0];
}

bool kallsyms_find(const struct kallsyms *symbols, uint64_t address, struct kernel_symbol *symbol)
{
	char name[MAX_NAME];

	if (!table_find(&symbols->kernel, address, name) &&
	    !table_find(&symbols->modules, address, name))
		return false;

	size_t module = module_length(name);

	text_copy(symbol->name, sizeof(symbol->name), name + module);
	name[module ? module - 1 : 0] = '\0';
	text_copy(symbol->module, sizeof(symbol->module), name);
	return true;
}

size_t kallsyms_memory(const struct kallsyms *symbols)
{
	return symbols->kernel.entries.capacity + symbols->modules.entries.capacity +
	       (symbols->kernel.block_capacity + symbols->modules.block_capacity) *
		       sizeof(struct block);
}
