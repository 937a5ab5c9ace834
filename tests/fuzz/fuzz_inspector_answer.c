/* What the core makes of an inspector that a file has taken over: names, rows, and maps' lines. */
#include "fuzz.h"
#include "process/maps.h"
#include "symbols/answer.h"
#include "unwind/arena.h"

static void publish(void *context, uint64_t page, const struct page_entry *entry)
{
}

static void read_as_rows(const struct buffer *bytes)
{
	static uint32_t words[2 * CODE_PAGE_SIZE];
	static struct common_tables common;
	AUTO(arena_free) struct arena *arena = NULL;

	if (arena_new(&(struct arena_memory){ words, 2UL * CODE_PAGE_SIZE, &common, publish },
		      &arena) == 0 &&
	    arena_add_page(arena, 0, (const void *)bytes->data,
			   bytes->size / sizeof(struct image_row)) == 0)
		require(arena_find_rule(arena, bytes->size % CODE_PAGE_SIZE)->kind <
			RULE_KIND_COUNT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO_CLEAR(buffer_clear) struct buffer copy = {};
	struct reader answer = reader_of(data, size);
	struct answered_frame frame;
	struct maps_line line;

	if (profile_new(&profile) < 0)
		return 0;
	while (answer_read_frame(&answer, profile, &frame) == 0)
		if (frame.location.line_count)
			profile_add_location(profile, &frame.location);
	buffer_add(&copy, data, size);
	read_as_rows(&copy);
	for (char *rest = (char *)copy.data; maps_next(&rest, &line);)
		profile_add_string(profile, line.path);
	return 0;
}
