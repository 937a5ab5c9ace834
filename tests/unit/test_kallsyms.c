/* The kernel's list of symbols. */
#include <inttypes.h>

#include "base/text.h"
#include "scratch.h"
#include "symbols/kallsyms.h"

static int read_text(const char *text, struct kallsyms **out)
{
	autoclose int fd = scratch_file(text, strlen(text));

	return kallsyms_read(fd, out);
}

static void expect(const struct kallsyms *symbols, uint64_t address, const char *name,
		   const char *module)
{
	struct kernel_symbol symbol;

	assert_int_equal(kallsyms_find(symbols, address, &symbol), name != NULL);
	if (!name)
		return;
	assert_string_equal(symbol.name, name);
	assert_string_equal(symbol.module, module);
}

static void the_kernel_ends_at_etext(void **state)
{
	AUTO(kallsyms_free) struct kallsyms *symbols = NULL;

	assert_int_equal(read_text("0000000000000000 A fixed_percpu_data\n"
				   "ffffffff81000000 T _stext\n"
				   "ffffffff81000000 T startup\n"
				   "ffffffff81000000 T its_alias\n"
				   "ffffffff810020f0 T __pfx_schedule\n"
				   "ffffffff81002100 T __sched_text_start\n"
				   "ffffffff81002100 W schedule\n"
				   "ffffffff81002200 T _etext\n"
				   "ffffffff82000000 T start_kernel\n",
				   &symbols),
			 0);
	expect(symbols, 0, NULL, NULL);
	expect(symbols, 0xffffffff80ffffff, NULL, NULL);
	expect(symbols, 0xffffffff81000000, "startup", "");
	expect(symbols, 0xffffffff81002000, "startup", "");
	expect(symbols, 0xffffffff810021ff, "schedule", "");
	expect(symbols, 0xffffffff81002200, NULL, NULL);
	expect(symbols, 0xffffffff82000000, NULL, NULL);
}

static void a_gap_after_a_module_or_a_program_has_no_name(void **state)
{
	AUTO(kallsyms_free) struct kallsyms *symbols = NULL;

	assert_int_equal(read_text("ffffffffc0002000 t second\t[ext4]\n"
				   "ffffffffc0000000 t first\t[ext4]\n"
				   "ffffffffc0002100 r table\t[ext4]\n"
				   "ffffffffc0010800 T last\t[xfs]\n"
				   "ffffffffc0020040 t bpf_prog_1_a\t[bpf]\n"
				   "ffffffffc0030040 t bpf_prog_2_b\t[bpf]\n",
				   &symbols),
			 0);
	expect(symbols, 0xffffffffc0001fff, "first", "ext4");
	expect(symbols, 0xffffffffc00020ff, "second", "ext4");
	expect(symbols, 0xffffffffc0002100, NULL, NULL);
	expect(symbols, 0xffffffffc0010fff, "last", "xfs");
	expect(symbols, 0xffffffffc0011000, NULL, NULL);
	expect(symbols, 0xffffffffc0020100, "bpf_prog_1_a", "bpf");
	expect(symbols, 0xffffffffc0028000, NULL, NULL);
	expect(symbols, UINT64_MAX, NULL, NULL);
}

static void every_one_of_many_names_comes_back(void **state)
{
	AUTO(kallsyms_free) struct kallsyms *symbols = NULL;
	AUTO_CLEAR(buffer_clear) struct buffer text = {};
	const uint64_t base = 0xffffffff81000000, count = 5000;
	char name[64];

	for (uint64_t i = 0; i < count; i++)
		buffer_printf(&text, "%" PRIx64 " t subsystem_%" PRIu64 "\n", base + i * 200,
			      i * 7);
	assert_int_equal(read_text(buffer_text(&text), &symbols), 0);
	for (uint64_t i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "subsystem_%" PRIu64, i * 7);
		expect(symbols, base + i * 200, name, "");
		expect(symbols, base + i * 200 + 199, name, "");
	}
	assert_true(kallsyms_memory(symbols) < 8 * count);
}

static void hidden_addresses_are_told_from_none(void **state)
{
	struct kallsyms *symbols = NULL;

	assert_int_equal(read_text("0000000000000000 T a\n0000000000000000 t b\t[m]\n", &symbols),
			 -EPERM);
	assert_int_equal(read_text("", &symbols), -ENODATA);
	assert_null(symbols);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_kernel_ends_at_etext),
		cmocka_unit_test(a_gap_after_a_module_or_a_program_has_no_name),
		cmocka_unit_test(every_one_of_many_names_comes_back),
		cmocka_unit_test(hidden_addresses_are_told_from_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
