/* Containers, the bounded reader and text. */
#include "base/cleanup.h"
#include "base/hashmap.h"
#include "base/intern.h"
#include "base/reader.h"
#include "base/text.h"
#include "base/wordmap.h"
#include "unit.h"

static void interned_entries_keep_their_numbers_and_places(void **state)
{
	AUTO_CLEAR(intern_clear) struct intern table = {};
	const void *first = intern_get(&table, intern_add(&table, "", 0), NULL);

	for (int round = 0; round < 2; round++)
		for (int i = 1; i < 10000; i++)
			assert_int_equal(intern_add(&table, &i, sizeof(i)), i);
	assert_ptr_equal(intern_get(&table, 0, NULL), first);
	assert_int_equal(intern_find(&table, "x", 1), -ENOENT);
}

static void words_keep_their_values_as_the_map_grows(void **state)
{
	AUTO_CLEAR(wordmap_clear) struct wordmap map = {};

	for (uint64_t i = 1; i < 10000; i++)
		assert_int_equal(TAKE(*wordmap_slot(&map, i << 40), i), 0);
	for (uint64_t i = 1; i < 10000; i++)
		assert_int_equal(*wordmap_slot(&map, i << 40), i);
	assert_int_equal(map.count, 9999);
}

static void a_map_can_lose_entries_while_it_is_walked(void **state)
{
	static int values[1000];
	struct hashmap map = {};
	int *value;

	for (int i = 0; i < 1000; i++) {
		values[i] = i;
		assert_int_equal(hashmap_put(&map, &i, sizeof(i), &values[i]), 0);
	}
	HASHMAP_FOR_EACH(value, &map)
		if (*value % 2)
			hashmap_remove(&map, value, sizeof(*value));
	for (int i = 0; i < 1000; i++)
		assert_ptr_equal(hashmap_get(&map, &i, sizeof(i)), i % 2 ? NULL : &values[i]);
	hashmap_clear(&map, NULL);
}

static void a_reader_stays_failed_past_its_end(void **state)
{
	struct reader reader = reader_of("\x7f\xe5\x8e\x26no end", 10);

	assert_int_equal(reader_sleb(&reader), -1);
	assert_int_equal(reader_uleb(&reader), 624485);
	assert_string_equal(reader_text(&reader), "");
	assert_true(reader.failed);
	assert_int_equal(reader_u8(&reader), 0);
}

static void bad_text_is_replaced(void **state)
{
	static const char text[] = "é\xc0\xaf\x1b\xe2\x82";
	AUTO_CLEAR(buffer_clear) struct buffer out = {};

	text_add_repaired(&out, text, strlen(text));
	assert_string_equal(buffer_text(&out), "é��\x1b��");
	buffer_truncate(&out, 0);
	text_add_printable(&out, text, strlen(text));
	assert_string_equal(buffer_text(&out), "é�����");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(interned_entries_keep_their_numbers_and_places),
		cmocka_unit_test(words_keep_their_values_as_the_map_grows),
		cmocka_unit_test(a_map_can_lose_entries_while_it_is_walked),
		cmocka_unit_test(a_reader_stays_failed_past_its_end),
		cmocka_unit_test(bad_text_is_replaced),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
