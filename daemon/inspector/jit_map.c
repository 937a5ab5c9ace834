/*
 * Only each entry's range and the place of its name are held. Later entries win, so the entries
 * stay in the order of the file and are searched from the end, a block of them at a time.
 */
#include "inspector/jit_map.h"

#include <ctype.h>

#include "base/array.h"
#include "base/log.h"
#include "inspector/extent.h"

#define BLOCK_ENTRIES 256
/* 262,144 entries in 6 MiB. Beyond that the oldest block makes room. */
#define MAX_BLOCKS 1024
#define MAX_BYTES_PER_REFRESH (32U << 20)
#define LONGEST_LINE 4096
#define FINGERPRINT_SIZE 64

#define DUMP_MAGIC 0x4a695444
#define DUMP_CODE_LOAD 0
#define DUMP_CODE_MOVE 1

struct entry {
	uint64_t start, name; /* the name's position in the file */
	uint32_t size, name_size;
};

struct block {
	uint64_t low, high; /* span all of its entries */
	size_t count;
	struct entry entries[BLOCK_ENTRIES];
};

struct jit_map {
	struct file_view view;
	struct extent file;
	enum jit_map_format format;
	uint64_t position;
	bool inside_line; /* of a perf map: the rest of the line is to be skipped */
	/* The bytes before `position`, which change when the file is written anew. */
	uint8_t fingerprint[FINGERPRINT_SIZE];
	struct block **blocks;
	size_t block_count, block_capacity;
};

int jit_map_open(int fd, enum jit_map_format format, struct jit_map **out)
{
	autofree struct jit_map *map = calloc(1, sizeof(*map));

	if (!map) {
		close(fd);
		return -ENOMEM;
	}

	int error = file_view_open(&map->view, fd);

	if (error)
		return error;
	file_view_settle(&map->view);
	map->file.file = &map->view;
	map->format = format;
	*out = TAKE_PTR(map);
	return 0;
}

static void forget_entries(struct jit_map *map)
{
	while (map->block_count)
		free(map->blocks[--map->block_count]);
}

void jit_map_free(struct jit_map *map)
{
	if (!map)
		return;
	forget_entries(map);
	free(map->blocks);
	file_view_close(&map->view);
	free(map);
}

size_t jit_map_memory(const struct jit_map *map)
{
	return sizeof(*map) + map->block_count * sizeof(struct block);
}

static struct block *block_with_room(struct jit_map *map)
{
	struct block *block = map->block_count ? map->blocks[map->block_count - 1] : NULL;

	if (block && block->count < BLOCK_ENTRIES)
		return block;
	if (map->block_count == MAX_BLOCKS) {
		log_debug("A JIT map is too long: its oldest entries lose their names");
		block = map->blocks[0];
		map->block_count--;
		memmove((void *)map->blocks, (void *)(map->blocks + 1),
			map->block_count * sizeof(struct block *));
	} else {
		if (ARRAY_RESERVE(map->blocks, map->block_capacity, map->block_count + 1))
			return NULL;
		block = malloc(sizeof(*block));
		if (!block)
			return NULL;
	}
	block->low = UINT64_MAX;
	block->high = 0;
	block->count = 0;
	map->blocks[map->block_count++] = block;
	return block;
}

static void add_entry(struct jit_map *map, uint64_t start, uint64_t size, uint64_t name,
		      uint64_t name_size)
{
	struct block *block;

	if (!size || size > UINT32_MAX || start + size < start || !name_size)
		return;
	block = block_with_room(map);
	if (!block)
		return;
	block->low = MIN(block->low, start);
	block->high = MAX(block->high, start + size);
	block->entries[block->count++] =
		(struct entry){ start, name, (uint32_t)size,
				(uint32_t)MIN(name_size, FRAME_NAMES_LONGEST_TEXT - 1) };
}

static const struct entry *find_entry(const struct jit_map *map, uint64_t address)
{
	for (size_t i = map->block_count; i--;) {
		const struct block *block = map->blocks[i];

		if (address < block->low || address >= block->high)
			continue;
		for (size_t j = block->count; j--;)
			if (address - block->entries[j].start < block->entries[j].size)
				return &block->entries[j];
	}
	return NULL;
}

static uint8_t peek(const struct reader *line)
{
	return reader_left(line) ? line->data[line->position] : 0;
}

/* A hexadecimal number, with or without "0x", and the blanks after it. */
static uint64_t read_field(struct reader *line)
{
	uint64_t value = 0;
	size_t start;

	if (reader_left(line) > 2 && !memcmp(line->data + line->position, "0x", 2))
		reader_bytes(line, 2);
	start = line->position;
	while (isxdigit(peek(line))) {
		uint8_t digit = reader_u8(line);

		value = value << 4 | (digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
	}
	if (line->position == start || line->position - start > 16 || !isblank(peek(line)))
		line->failed = true;
	while (isblank(peek(line)))
		reader_u8(line);
	return value;
}

/* "START SIZE name". False when the line is not all there yet. */
static bool read_line(struct jit_map *map, struct stream *stream)
{
	struct reader *window = stream_at(stream, map->position, LONGEST_LINE);
	size_t available = MIN(reader_left(window), LONGEST_LINE);
	const uint8_t *text = reader_bytes(window, available), *end = memchr(text, '\n', available);
	struct reader line = reader_of(text, end ? (size_t)(end - text) : available);

	if (!end && available < LONGEST_LINE)
		return false;
	if (!map->inside_line) {
		uint64_t start = read_field(&line), size = read_field(&line);

		add_entry(map, start, size, map->position + line.position, reader_left(&line));
	}
	map->inside_line = !end;
	map->position += line.size + (end != NULL);
	return true;
}

static bool read_dump_header(struct jit_map *map, struct stream *stream)
{
	struct reader *header = stream_at(stream, 0, 12);
	uint32_t magic = reader_u32(header);

	reader_u32(header); /* the version */
	map->position = reader_u32(header);
	if (magic != DUMP_MAGIC)
		map->position = 0;
	return map->position;
}

/* False when the record is not all there yet. */
static bool read_dump_record(struct jit_map *map, struct stream *stream)
{
	enum {
		HEAD_SIZE = 16,
		LOAD_SIZE = 56
	};
	struct reader *record = stream_at(stream, map->position, LOAD_SIZE);
	uint32_t type = reader_u32(record), size = reader_u32(record);
	uint64_t address;

	if (size < HEAD_SIZE || size > map->file.size - map->position)
		return false;
	reader_bytes(record, 24); /* the time, the process, the thread, and the address again */
	address = reader_u64(record);
	if (type == DUMP_CODE_LOAD && size > LOAD_SIZE) {
		add_entry(map, address, reader_u64(record), map->position + LOAD_SIZE,
			  size - LOAD_SIZE);
	} else if (type == DUMP_CODE_MOVE && size >= LOAD_SIZE) {
		const struct entry *old = find_entry(map, address);

		address = reader_u64(record);
		if (old)
			add_entry(map, address, reader_u64(record), old->name, old->name_size);
	}
	map->position += size;
	return true;
}

static bool read_next(struct jit_map *map, struct stream *stream)
{
	if (map->format == JIT_PERF_MAP)
		return read_line(map, stream);
	return map->position ? read_dump_record(map, stream) : read_dump_header(map, stream);
}

static void take_fingerprint(const struct jit_map *map, uint8_t *to)
{
	size_t size = MIN(map->position, FINGERPRINT_SIZE);

	memset(to, 0, FINGERPRINT_SIZE);
	extent_read(&map->file, map->position - size, to, size);
}

void jit_map_refresh(struct jit_map *map)
{
	uint8_t fingerprint[FINGERPRINT_SIZE];
	struct stream stream;
	struct stat status;
	uint64_t limit;

	if (file_view_stat(&map->view, &status))
		return;
	map->file.size = (uint64_t)status.st_size;
	take_fingerprint(map, fingerprint);
	if (map->position > map->file.size ||
	    memcmp(fingerprint, map->fingerprint, sizeof(fingerprint)) != 0) {
		forget_entries(map);
		map->position = 0;
		map->inside_line = false;
	}
	/* What is skipped could have replaced any older entry. A dump cannot be entered midway. */
	if (map->format == JIT_PERF_MAP && map->file.size - map->position > MAX_BYTES_PER_REFRESH) {
		log_debug("A perf map has grown by too much: only its end is read");
		forget_entries(map);
		map->position = map->file.size - MAX_BYTES_PER_REFRESH;
		map->inside_line = true;
	}
	limit = map->position + MAX_BYTES_PER_REFRESH;
	stream_start(&stream, &map->file);
	while (map->position < MIN(limit, map->file.size) && read_next(map, &stream))
		;
	take_fingerprint(map, map->fingerprint);
}

bool jit_map_name(struct jit_map *map, uint64_t address, struct frame_names *names)
{
	const struct entry *entry = find_entry(map, address);
	char name[FRAME_NAMES_LONGEST_TEXT];

	if (!entry)
		return false;
	extent_text(&map->file, entry->name, name, entry->name_size + 1);
	name[strcspn(name, "\r\n")] = '\0';
	if (!name[0])
		return false;
	frame_names_reset(names);
	names->kind = FRAME_JIT;
	frame_names_add(names, name, NULL, 0);
	return true;
}
