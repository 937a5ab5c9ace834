/* How an interpreter's frames are merged into the native stack. */
#include "base/array.h"
#include "base/text.h"
#include "recording/compose.h"
#include "unit.h"

#define RUNTIME_FILE 5

static uint64_t name_by_letter(void *context, const __u64 *frame)
{
	return WORD(WORD_LOCATION, WORD_VALUE(*frame));
}

/*
 * Leaf first. In `interpreted` a capital is an entry frame. In `native`, '*' is the interpreter's
 * loop, '-' other code of the runtime's, and a digit another file's.
 */
static enum walk_stop compose(const char *interpreted, const char *native, enum walk_stop stop,
			      struct buffer *text)
{
	static const struct runtime_description runtime = { .loops = { { '*', '*' + 1 } },
							    .loop_count = 1 };
	static __u64 words[MAX_STACK_WORDS];
	static struct composed_stack stack;
	size_t count = 0;

	for (; *interpreted; interpreted++, count += MANAGED_WORDS)
		words[count] = WORD(*interpreted < 'a' ? WORD_INTERPRETED_ENTRY : WORD_INTERPRETED,
				    *interpreted);
	for (; *native; native++)
		words[count++] = WORD(WORD_CODE_POINT,
				      CODE_POINT(*native < '0' ? RUNTIME_FILE : 9, *native));
	compose_stack(&(struct composition){ words, count, stop, STOP_WHOLE, &runtime, RUNTIME_FILE,
					     true, name_by_letter },
		      &stack);
	buffer_truncate(text, 0);
	for (size_t i = 0; i < stack.count; i++)
		buffer_add_byte(text, stack.words[i]);
	return stack.stop;
}

static void interpreted_frames_take_their_loops_places(void **state)
{
	static const struct {
		const char *interpreted, *native, *expected;
		enum walk_stop stop;
	} cases[] = {
		{ "aBcD", "1*2*3", "1aB2cD3", STOP_WHOLE },
		{ "cD", "*2*3", "*2cD3", STOP_WHOLE },      /* a loop that has no frame yet */
		{ "ABcD", "1*2*3", "1AB2cD3", STOP_WHOLE }, /* a frame that has no loop yet */
		{ "aBcD", "1*2", "1aB2cD", STOP_NO_UNWIND_DATA },
		{ "aB", "12", "aB12", STOP_WHOLE },
		{ "", "1*2", "1*2", STOP_WHOLE },
	};
	AUTO_CLEAR(buffer_clear) struct buffer text = {};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(
			compose(cases[i].interpreted, cases[i].native, cases[i].stop, &text),
			cases[i].stop);
		assert_string_equal(buffer_text(&text), cases[i].expected);
	}
}

static void a_deep_stack_sheds_the_runtimes_own_frames(void **state)
{
	AUTO_CLEAR(buffer_clear) struct buffer interpreted = {};
	AUTO_CLEAR(buffer_clear) struct buffer native = {};
	AUTO_CLEAR(buffer_clear) struct buffer text = {};

	for (int i = 0; i < 600; i++) {
		buffer_add_text(&interpreted, "A");
		buffer_add_text(&native, "--*");
	}
	buffer_add_text(&native, "1");
	assert_int_equal(
		compose(buffer_text(&interpreted), buffer_text(&native), STOP_WHOLE, &text),
		STOP_WHOLE);
	assert_int_equal(text.size, 603);
	assert_non_null(text_after(buffer_text(&text), "--AA"));
	assert_true(text_ends_with(buffer_text(&text), "AA1"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(interpreted_frames_take_their_loops_places),
		cmocka_unit_test(a_deep_stack_sheds_the_runtimes_own_frames),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
