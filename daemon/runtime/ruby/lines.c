/*
 * Ruby keeps a list of lines, and a succinct bit vector of the positions where the next one starts.
 * They are joined here into plain pairs.
 */
#include "base/reader.h"
#include "runtime/ruby/reader.h"

/* From iseq.c. The first positions have their ranks written out, nine of 7 bits to a word. */
#define RANKED_POSITIONS 54
#define RANKS_PER_WORD 9
#define RANKED_WORDS (RANKED_POSITIONS / RANKS_PER_WORD)
/* Each later block is two words of ranks, then a bit for each position. */
#define BLOCK_POSITIONS 512
#define BLOCK_HEADER_WORDS 2
#define BLOCK_WORDS (BLOCK_HEADER_WORDS + BLOCK_POSITIONS / 64)

struct line_start {
	uint32_t position, line;
};

static size_t index_words(size_t positions)
{
	if (positions < RANKED_POSITIONS)
		return (positions + RANKS_PER_WORD - 1) / RANKS_PER_WORD;
	return RANKED_WORDS +
	       (positions - RANKED_POSITIONS + BLOCK_POSITIONS - 1) / BLOCK_POSITIONS * BLOCK_WORDS;
}

/* How many entries start at or before `position`, given that for the position before. */
static size_t next_rank(const uint64_t *index, size_t position, size_t rank)
{
	size_t later = position - RANKED_POSITIONS, bit = later % BLOCK_POSITIONS;

	if (position < RANKED_POSITIONS)
		return index[position / RANKS_PER_WORD] >> position % RANKS_PER_WORD * 7 & 0x7f;
	index += RANKED_WORDS + later / BLOCK_POSITIONS * BLOCK_WORDS + BLOCK_HEADER_WORDS;
	return rank + (index[bit / 64] >> bit % 64 & 1);
}

bool ruby_read_lines(const struct ruby_reader *reader, const union object_head *body,
		     struct script_function *function)
{
	const struct ruby_offsets *offsets = &reader->layout.offsets;
	AUTO_CLEAR(buffer_clear) struct buffer entries = {};
	AUTO_CLEAR(buffer_clear) struct buffer index = {};
	size_t count = head_u32(body, offsets->body_line_count), rank = 0;
	size_t positions = head_u32(body, offsets->body_words);
	struct line_start start = {};

	if (count * offsets->line_size > SCRIPT_LARGEST_LINE_TABLE ||
	    positions > SCRIPT_LARGEST_LINE_TABLE)
		return true;
	function->first_line = head_u32(body, offsets->body_first_line);
	if (!memory_append(reader->memory, head_word(body, offsets->body_lines),
			   count * offsets->line_size, &entries) ||
	    !memory_append(reader->memory, head_word(body, offsets->body_line_index),
			   8 * index_words(positions), &index))
		return false;
	for (; start.position < positions; start.position++) {
		uint32_t line = start.line;

		rank = next_rank((const void *)index.data, start.position, rank);
		if (rank && rank <= count)
			memcpy(&start.line, entries.data + (rank - 1) * offsets->line_size,
			       sizeof(start.line));
		if (start.line != line)
			buffer_add(&function->lines, &start, sizeof(start));
	}
	return true;
}

uint32_t ruby_find_line(const struct script_function *function, uint32_t position)
{
	struct reader starts = reader_of(function->lines.data, function->lines.size);
	uint32_t line = function->first_line;

	/* The pc is already past the instruction that runs. */
	while (position != RUBY_POSITION_MASK && reader_left(&starts) &&
	       reader_u32(&starts) < position)
		line = reader_u32(&starts);
	/* `eval` may number its lines from below zero. */
	return line > INT32_MAX ? 0 : line;
}
