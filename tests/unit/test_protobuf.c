/* The wire format. A seed gives the same message twice: once to write, and once to expect. */
#include "base/array.h"
#include "base/cleanup.h"
#include "format/protobuf.h"
#include "random.h"
#include "unit.h"

#define SEEDS 200
#define MAX_FIELDS 8
#define MAX_DEPTH 4
#define MAX_BYTES 300
#define LARGEST_FIELD_NUMBER ((1U << 29) - 1)

enum shape {
	SHAPE_NUMBER,
	SHAPE_FIXED,
	SHAPE_BYTES,
	SHAPE_MESSAGE,
	SHAPE_COUNT,
};

struct planned_field {
	unsigned number;
	enum shape shape;
	uint64_t value; /* for a message, its seed */
	uint8_t bytes[MAX_BYTES];
	size_t size;
};

static struct planned_field plan_field(uint64_t *seed, int depth)
{
	struct planned_field field = { .number = 1 + random_word(seed) % LARGEST_FIELD_NUMBER };

	field.shape = random_below(seed, depth < MAX_DEPTH ? SHAPE_COUNT : SHAPE_MESSAGE);
	field.value = random_word(seed);
	field.size = field.shape == SHAPE_BYTES ? random_below(seed, MAX_BYTES) : 0;
	for (size_t i = 0; i < field.size; i++)
		field.bytes[i] = random_below(seed, 256);
	return field;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void write_message(struct buffer *out, uint64_t seed, int depth)
{
	for (uint32_t left = random_below(&seed, MAX_FIELDS); left; left--) {
		struct planned_field field = plan_field(&seed, depth);

		if (field.shape == SHAPE_NUMBER) {
			pb_add_number(out, field.number, field.value);
		} else if (field.shape == SHAPE_FIXED) {
			pb_add_fixed64(out, field.number, field.value);
		} else if (field.shape == SHAPE_BYTES) {
			pb_add_bytes(out, field.number, field.bytes, field.size);
		} else {
			size_t begun = pb_begin(out, field.number);

			write_message(out, field.value, depth + 1);
			pb_end(out, begun);
		}
	}
}

// NOLINTNEXTLINE(misc-no-recursion)
static void expect_message(struct reader message, uint64_t seed, int depth)
{
	static const enum wire_type types[] = { WIRE_VARINT, WIRE_FIXED64, WIRE_BYTES, WIRE_BYTES };
	struct pb_field read;

	for (uint32_t left = random_below(&seed, MAX_FIELDS); left; left--) {
		struct planned_field field = plan_field(&seed, depth);

		if (types[field.shape] != WIRE_BYTES && !field.value)
			continue;
		assert_true(pb_next(&message, &read));
		assert_int_equal(read.number, field.number);
		assert_int_equal(read.type, types[field.shape]);
		if (field.shape == SHAPE_MESSAGE) {
			expect_message(read.bytes, field.value, depth + 1);
		} else if (field.shape == SHAPE_BYTES) {
			assert_int_equal(read.bytes.size, field.size);
			assert_memory_equal(read.bytes.data, field.bytes, field.size);
		} else {
			assert_int_equal(read.value, field.value);
		}
	}
	assert_false(pb_next(&message, &read));
	assert_false(message.failed);
}

static void messages_read_back_as_they_were_written(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		AUTO_CLEAR(buffer_clear) struct buffer out = {};

		write_message(&out, seed, 0);
		expect_message(reader_of(out.data, out.size), seed, 0);
	}
}

static void a_field_that_is_cut_short_fails_the_reader(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		AUTO_CLEAR(buffer_clear) struct buffer out = {};
		struct pb_field field;

		write_message(&out, seed, 0);

		struct reader whole = reader_of(out.data, out.size);

		pb_next(&whole, &field);
		for (size_t size = 1; size < whole.position; size++) {
			struct reader part = reader_of(out.data, size);

			assert_false(pb_next(&part, &field));
			assert_true(part.failed);
		}
	}
}

/* A round trip would not notice a mistake that both sides share. */
static void the_bytes_are_those_of_the_standard(void **state)
{
	static const char expected[] = "\x08\xac\x02"
				       "\x12\x02hi"
				       "\x81\x01\x05\0\0\0\0\0\0\0"
				       "\x18\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01";
	AUTO_CLEAR(buffer_clear) struct buffer out = {};

	pb_add_number(&out, 1, 300);
	pb_add_text(&out, 2, "hi");
	pb_add_fixed64(&out, 16, 5);
	pb_add_number(&out, 3, UINT64_MAX);
	assert_int_equal(out.size, sizeof(expected) - 1);
	assert_memory_equal(out.data, expected, out.size);
}

static void nested_messages_keep_their_bytes_at_every_length(void **state)
{
	static const size_t sizes[] = { 0, 127, 128, 16383, 16384 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		AUTO_CLEAR(buffer_clear) struct buffer out = {};
		size_t message = pb_begin(&out, 300);
		struct pb_field field;

		for (size_t j = 0; j < sizes[i]; j++)
			buffer_add_byte(&out, j);
		pb_end(&out, message);

		struct reader reader = reader_of(out.data, out.size);

		assert_true(pb_next(&reader, &field));
		assert_int_equal(field.number, 300);
		assert_int_equal(field.bytes.size, sizes[i]);
		for (size_t j = 0; j < sizes[i]; j++)
			assert_int_equal(field.bytes.data[j], j & 0xff);
		assert_int_equal(reader_left(&reader), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(messages_read_back_as_they_were_written),
		cmocka_unit_test(a_field_that_is_cut_short_fails_the_reader),
		cmocka_unit_test(the_bytes_are_those_of_the_standard),
		cmocka_unit_test(nested_messages_keep_their_bytes_at_every_length),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
