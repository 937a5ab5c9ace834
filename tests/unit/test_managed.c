/* The codings and spellings of HotSpot and .NET. The system tests cover the runtimes themselves. */
#include "base/array.h"
#include "runtime/dotnet/bounds.h"
#include "runtime/dotnet/metadata.h"
#include "runtime/hotspot/method.h"
#include "unit.h"

#define BYTES(text) reader_of(text, sizeof(text) - 1)

static void generated_classes_get_stable_names(void **state)
{
	static const char *const cases[][2] = {
		{ "java/util/Map$Entry", "java.util.Map$Entry" },
		{ "a/Outer$1", "a.Outer$1" },
		{ "a/B$$Lambda$14", "a.B$$Lambda" },
		{ "a/B$$Lambda$14+0x0000000800c03000", "a.B$$Lambda" },
		{ "a/B$$Lambda+0x00007f3a5c001200", "a.B$$Lambda" },
		{ "java/lang/invoke/LambdaForm$MH/0x800000001", "java.lang.invoke.LambdaForm$MH" },
		{ "a/0xygen/B", "a.0xygen.B" },
		{ "$7", "$7" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char name[64];

		snprintf(name, sizeof(name), "%s", cases[i][0]);
		java_class_name_tidy(name);
		assert_string_equal(name, cases[i][1]);
	}
}

static void java_numbers_leave_out_zero_from_version_20(void **state)
{
	struct reader old = BYTES("\x00\xbf\xc0\x00\xc1\x02"),
		      new = BYTES("\x01\xbf\xc0\x01\xc1\x03");

	assert_int_equal(java_read_number(&old, 17), 0);
	assert_int_equal(java_read_number(&old, 17), 191);
	assert_int_equal(java_read_number(&old, 17), 192);
	assert_int_equal(java_read_number(&old, 17), 193 + 2 * 64);
	assert_int_equal(java_read_number(&new, 21), 0);
	assert_int_equal(java_read_number(&new, 21), 190);
	assert_int_equal(java_read_number(&new, 21), 191);
	assert_int_equal(java_read_number(&new, 21), 192 + 2 * 64);
}

/* The examples of ECMA-335, II.23.2. */
static void dotnet_integers_read_as_the_standard_says(void **state)
{
	struct reader plain = BYTES("\x7f\x80\x80\xae\x57\xdf\xff\xff\xff");
	struct reader rotated = BYTES("\x06\x7b\x80\x80\x01\x80\x01\xc0\x00\x00\x01");

	assert_int_equal(metadata_read_unsigned(&plain), 0x7f);
	assert_int_equal(metadata_read_unsigned(&plain), 0x80);
	assert_int_equal(metadata_read_unsigned(&plain), 0x2e57);
	assert_int_equal(metadata_read_unsigned(&plain), 0x1fffffff);
	assert_int_equal(metadata_read_signed(&rotated), 3);
	assert_int_equal(metadata_read_signed(&rotated), -3);
	assert_int_equal(metadata_read_signed(&rotated), 64);
	assert_int_equal(metadata_read_signed(&rotated), -64);
	assert_int_equal(metadata_read_signed(&rotated), -8192);
	assert_int_equal(metadata_read_signed(&rotated), -268435456);
}

static int read_array(void *context, uint64_t address, void *to, size_t size)
{
	memcpy(to, (const uint8_t *)context + address, size);
	return 0;
}

static void machine_code_maps_to_il(void **state)
{
	/* Three entries: the prologue at 0, IL 2 at 5, and an epilogue at 7. */
	uint8_t table[32] = { 0x05, 0x03, 0x01, 0x55, 0x20, 0x00 };
	struct memory memory = { read_array, table, MEMORY_READ_BUDGET };

	assert_int_equal(bounds_find(&memory, 0, 8, 4), 0);
	assert_int_equal(bounds_find(&memory, 0, 8, 5), 2);
	assert_int_equal(bounds_find(&memory, 0, 8, 100), 2);
	table[0] = 0;
	assert_int_equal(bounds_find(&memory, 0, 8, 4), -ENOENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(generated_classes_get_stable_names),
		cmocka_unit_test(java_numbers_leave_out_zero_from_version_20),
		cmocka_unit_test(dotnet_integers_read_as_the_standard_says),
		cmocka_unit_test(machine_code_maps_to_il),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
