/* Perf maps and jitdump files, which change while they are read. */
#include "base/text.h"
#include "inspector/jit_map.h"
#include "names.h"
#include "scratch.h"

/* The file of the newest map, which owns it. */
static int fd;

static struct jit_map *new_map(enum jit_map_format format)
{
	struct jit_map *map = NULL;

	fd = scratch_file("", 0);
	assert_int_equal(jit_map_open(fd, format, &map), 0);
	return map;
}

static void append(struct jit_map *map, const void *bytes, size_t size)
{
	assert_int_equal(file_write_all(fd, bytes, size), 0);
	jit_map_refresh(map);
}

static void append_text(struct jit_map *map, const char *text)
{
	append(map, text, strlen(text));
}

static const char *name_at(struct jit_map *map, uint64_t address)
{
	static char name[FRAME_NAMES_LONGEST_TEXT + 1];
	AUTO_CLEAR(frame_names_clear) struct frame_names names = {};
	bool found = jit_map_name(map, address, &names);

	text_copy(name, sizeof(name), found ? first_function(&names) : "");
	return name;
}

static void the_newest_entry_wins(void **state)
{
	AUTO(jit_map_free) struct jit_map *map = new_map(JIT_PERF_MAP);

	append_text(map, "1000 100 old one\n0x1040 0x10 LazyCompile:*new a.js:1\r\n");
	assert_string_equal(name_at(map, 0x103f), "old one");
	assert_string_equal(name_at(map, 0x1040), "LazyCompile:*new a.js:1");
	assert_string_equal(name_at(map, 0x1050), "old one");
	assert_string_equal(name_at(map, 0x1100), "");
}

static void a_half_written_line_waits(void **state)
{
	AUTO(jit_map_free) struct jit_map *map = new_map(JIT_PERF_MAP);

	append_text(map, "1000 10 fir");
	assert_string_equal(name_at(map, 0x1000), "");
	append_text(map, "st\n");
	assert_string_equal(name_at(map, 0x1000), "first");
}

static void bad_and_long_lines_cost_only_themselves(void **state)
{
	AUTO(jit_map_free) struct jit_map *map = new_map(JIT_PERF_MAP);
	AUTO_CLEAR(buffer_clear) struct buffer text = {};

	buffer_add_text(&text, "\nxyz\n1000\n1000 10\nffffffffffffffff 10 wraps\n2000 10 ");
	for (int i = 0; i < 3000; i++)
		buffer_add_text(&text, "4000 10 ");
	buffer_add_text(&text, "\n3000 10 good\n");
	append(map, text.data, text.size);
	assert_string_equal(name_at(map, 0x1000), "");
	assert_int_equal(strlen(name_at(map, 0x2000)), FRAME_NAMES_LONGEST_TEXT - 1);
	assert_string_equal(name_at(map, 0x3000), "good");
	assert_string_equal(name_at(map, 0x4000), "");
}

static void a_rewritten_file_is_read_again(void **state)
{
	AUTO(jit_map_free) struct jit_map *map = new_map(JIT_PERF_MAP);

	append_text(map, "1000 10 before\n");
	lseek(fd, 0, SEEK_SET);
	append_text(map, "2000 10 after the rewrite\n");
	assert_string_equal(name_at(map, 0x1000), "");
	assert_string_equal(name_at(map, 0x2000), "after the rewrite");
}

static void memory_is_capped(void **state)
{
	AUTO(jit_map_free) struct jit_map *map = new_map(JIT_PERF_MAP);
	AUTO_CLEAR(buffer_clear) struct buffer text = {};

	for (unsigned i = 1; i <= 400000; i++)
		buffer_printf(&text, "%x0 10 f%u\n", i, i);
	append(map, text.data, text.size);
	assert_true(jit_map_memory(map) < 7 << 20);
	assert_string_equal(name_at(map, 400000 << 4), "f400000");
	assert_string_equal(name_at(map, 200000 << 4), "f200000");
	assert_string_equal(name_at(map, 1 << 4), "");
}

static void only_the_end_of_a_huge_map_is_read(void **state)
{
	AUTO(jit_map_free) struct jit_map *map = new_map(JIT_PERF_MAP);

	append_text(map, "1000 10 stale\n");
	lseek(fd, 500 << 20, SEEK_SET);
	append_text(map, "\n2000 10 recent\n");
	assert_string_equal(name_at(map, 0x1000), "");
	assert_string_equal(name_at(map, 0x2000), "recent");
}

static void a_dump_loads_and_moves_code(void **state)
{
	AUTO(jit_map_free) struct jit_map *map = new_map(JIT_DUMP);
	const uint32_t header[10] = { 0x4a695444, 1, sizeof(header) };
	const uint64_t load[] = { 72ULL << 32, 0, 0, 0x1000, 0x1000, 8, 1 };
	const uint64_t lines[] = { 24ULL << 32 | 2, 0, 0 };
	const uint64_t move[] = { 64ULL << 32 | 1, 0, 0, 0x2000, 0x1000, 0x2000, 8, 1 };

	append(map, header, sizeof(header));
	append(map, lines, sizeof(lines));
	append(map, load, sizeof(load));
	assert_string_equal(name_at(map, 0x1000), "");
	append(map, "compute\0its code", 16);
	assert_string_equal(name_at(map, 0x1007), "compute");
	append(map, move, sizeof(move));
	assert_string_equal(name_at(map, 0x2000), "compute");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_newest_entry_wins),
		cmocka_unit_test(a_half_written_line_waits),
		cmocka_unit_test(bad_and_long_lines_cost_only_themselves),
		cmocka_unit_test(a_rewritten_file_is_read_again),
		cmocka_unit_test(memory_is_capped),
		cmocka_unit_test(only_the_end_of_a_huge_map_is_read),
		cmocka_unit_test(a_dump_loads_and_moves_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
