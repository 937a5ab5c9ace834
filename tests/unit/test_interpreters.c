/* The codings of Python and PHP. The system tests cover the runtimes themselves. */
#include <string.h>

#include "base/array.h"
#include "runtime/php/reader.h"
#include "runtime/python/reader.h"
#include "unit.h"

/* Addresses are those of this process. */
static int read_own(void *context, uint64_t address, void *to, size_t size)
{
	memcpy(to, (const void *)(uintptr_t)address, size); // NOLINT(performance-no-int-to-ptr)
	return 0;
}

struct line_case {
	uint32_t position, line;
};

static void check_lines(uint32_t minor, const char *table, size_t size,
			const struct line_case *cases, size_t count)
{
	struct script_function function = { .first_line = 10 };

	buffer_add(&function.lines, table, size);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(python_find_line(minor, &function, cases[i].position),
				 cases[i].line);
	assert_int_equal(python_find_line(minor, &function, PYTHON_POSITION_MASK), 10);
	buffer_clear(&function.lines);
}

static void python_3_9_lines_jump_far_and_go_back(void **state)
{
	static const char table[] = "\x00\x01\x04\x7f\x00\x03\x06\xfe";
	static const struct line_case cases[] = { { 0, 11 }, { 2, 11 }, { 4, 141 }, { 10, 139 } };

	check_lines(9, table, sizeof(table) - 1, cases, ARRAY_SIZE(cases));
}

static void python_3_10_lines_pass_over_runs_without_one(void **state)
{
	static const char table[] = "\x04\x01\x02\x80\x00\x7f\x06\x03\x02\xfe";
	static const struct line_case cases[] = { { 2, 11 }, { 4, 11 }, { 6, 141 }, { 12, 139 } };

	check_lines(10, table, sizeof(table) - 1, cases, ARRAY_SIZE(cases));
}

static void python_locations_take_every_form(void **state)
{
	static const char table[] = "\x80\x00"                 /* short */
				    "\xe1\x04\x08"             /* two lines on, two instructions */
				    "\xf0\x48\x03\x00\x01\x02" /* long, 100 lines on */
				    "\xf8"                     /* no line */
				    "\xe8\x07";                /* no columns, three lines back */
	static const struct line_case cases[] = { { 0, 10 },  { 2, 12 },  { 4, 12 },
						  { 6, 112 }, { 8, 112 }, { 10, 109 } };

	check_lines(12, table, sizeof(table) - 1, cases, ARRAY_SIZE(cases));
}

static void php_frames_survive_packing(void **state)
{
	const struct php_frame frame = { 0xfedcba987650, 0xffffffff1238, 0x8000000000f8, 1000000,
					 php_finish_cookie(~0ULL) };
	struct php_frame unpacked;
	__u64 words[3];

	php_frame_pack(&frame, words);
	assert_int_equal(words[0] >> MANAGED_TAG_BITS, 0);
	unpacked = php_frame_unpack(words[0], words[1], words[2]);
	assert_memory_equal(&unpacked, &frame, sizeof(frame));
}

static unsigned count_names(struct php_reader *reader, const struct php_frame *frame)
{
	AUTO_CLEAR(frame_names_clear) struct frame_names names = {};
	__u64 words[3];

	php_frame_pack(frame, words);
	php_name_frame(reader, &(struct managed_frame){ words[0], words[1], words[2] }, &names);
	return names.count;
}

static void a_replaced_name_is_refused_and_a_known_one_kept(void **state)
{
	struct {
		struct php_string head;
		char text[8];
	} name = { { .length = 3 }, "one" };
	struct memory memory = { read_own, NULL, MEMORY_READ_BUDGET };
	struct php_reader reader = { .memory = &memory };
	struct php_frame frame = { .name = (uintptr_t)&name, .line = 1 };
	__u64 cookie = 0;

	php_mix_string(&cookie, frame.name, script_read_memory, &memory);
	frame.cookie = php_finish_cookie(cookie);
	memcpy(name.text, "two", 4);
	assert_int_equal(count_names(&reader, &frame), 0);
	memcpy(name.text, "one", 4);
	assert_int_equal(count_names(&reader, &frame), 1);

	/* As when the process has ended. */
	memory.budget = 0;
	frame.line = 2;
	assert_int_equal(count_names(&reader, &frame), 1);
	script_cache_clear(&reader.cache);
}

static bool read_large(void *context, const struct script_key *key,
		       struct script_function *function)
{
	return buffer_extend(&function->lines, 10000);
}

static void the_cache_stays_within_its_limit(void **state)
{
	struct script_cache cache = {};

	for (uint64_t i = 0; i < 1000; i++) {
		assert_non_null(
			script_cache_get(&cache, &(struct script_key){ i }, read_large, NULL));
		assert_true(cache.functions.count <= SCRIPT_CACHE_BYTES / 10000);
	}
	script_cache_clear(&cache);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(python_3_9_lines_jump_far_and_go_back),
		cmocka_unit_test(python_3_10_lines_pass_over_runs_without_one),
		cmocka_unit_test(python_locations_take_every_form),
		cmocka_unit_test(php_frames_survive_packing),
		cmocka_unit_test(a_replaced_name_is_refused_and_a_known_one_kept),
		cmocka_unit_test(the_cache_stays_within_its_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
