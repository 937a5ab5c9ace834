/* The ELF readers, on the real libraries that this test has loaded. */
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "base/text_list.h"
#include "inspector/demangle.h"
#include "inspector/image.h"
#include "inspector/inference.h"
#include "names.h"
#include "scratch.h"

#define LARGEST_LIBRARY (64U << 20)

static const char *path_of(const char *library)
{
	void *handle = dlopen(library, RTLD_LAZY);
	struct link_map *map;

	assert_non_null(handle);
	assert_int_equal(dlinfo(handle, RTLD_DI_LINKMAP, (void *)&map), 0);
	return map->l_name;
}

static struct image *image_of_fd(int fd)
{
	struct image *image = NULL;

	assert_int_equal(image_open(fd, &(struct image_options){}, &image), 0);
	return image;
}

static struct image *image_of(const char *library)
{
	return image_of_fd(open(path_of(library), O_RDONLY | O_CLOEXEC));
}

static struct buffer content_of(const char *library)
{
	struct buffer content = {};

	assert_int_equal(file_read(path_of(library), LARGEST_LIBRARY, &content), 0);
	return content;
}

static struct image_rows all_rows(struct image *image)
{
	struct image_rows rows = {};

	assert_int_equal(image_rows(image, 0, image_info(image)->code_end, &rows), 0);
	return rows;
}

/* These images are read without DWARF, so a frame has one line at most. */
static const char *name_at(struct image *image, uint64_t address)
{
	static char name[FRAME_NAMES_LONGEST_TEXT + 1];
	AUTO_CLEAR(frame_names_clear) struct frame_names names = {};
	uint64_t offset;

	assert_int_equal(image_offset_of(image, address, &offset), 0);
	image_name(image, offset, &names);
	text_copy(name, sizeof(name), first_function(&names));
	return name;
}

static uint64_t export_address(struct image *image, const char *name)
{
	struct image_symbol symbol;

	assert_int_equal(image_find_export(image, name, &symbol), 0);
	return symbol.address;
}

static void assert_place(Dwarf_Frame *frame, int number, int place, int64_t offset)
{
	Dwarf_Op room[3], *operations;
	size_t count;
	bool beside_cfa;

	assert_int_equal(dwarf_frame_register(frame, number, room, &operations, &count), 0);
	beside_cfa = count == 2 && operations[0].atom == DW_OP_call_frame_cfa &&
		     operations[1].atom == DW_OP_plus_uconst;
	if (beside_cfa && number == ARCH_BASE && (int64_t)operations[1].number < INT16_MIN) {
		assert_int_equal(place, PLACE_LOST);
	} else if (beside_cfa) {
		assert_int_equal(place, PLACE_CFA);
		assert_int_equal(offset, operations[1].number);
	} else if (!count) {
		assert_true(place == PLACE_SAME || place == PLACE_LOST);
	}
}

/* False when libdw has no entry for the address, or the rule is not the plain kind. */
static bool compare_rule(Dwarf_CFI *cfi, uint64_t address, const struct unwind_rule *rule)
{
	autofree Dwarf_Frame *frame = NULL;
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_cfi_addrframe(cfi, address, &frame))
		return false;
	assert_int_not_equal(rule->kind, RULE_NONE);
	/* libdw refuses the assembly that returns from an expression to a register. */
	if (dwarf_frame_cfa(frame, &operations, &count) || count != 1 ||
	    operations[0].atom != DW_OP_bregx || rule->kind == RULE_END ||
	    rule->kind == RULE_SIGNAL)
		return false;
	assert_int_equal(rule->kind, RULE_OFFSET);
	assert_int_equal(rule->cfa_register, operations[0].number);
	assert_int_equal((int64_t)rule->cfa_offset, operations[0].number2);
	if (dwarf_frame_info(frame, NULL, NULL, NULL) == ARCH_RETURN_COLUMN)
		assert_place(frame, ARCH_RETURN_COLUMN, rule->return_place, rule->return_offset);
	assert_place(frame, ARCH_FP, rule->fp_place, rule->fp_offset);
	assert_place(frame, ARCH_BASE, rule->base_place, rule->base_offset);
	return true;
}

static void compare_library(const char *library)
{
	AUTO(image_free) struct image *image = image_of(library);
	struct image_rows rows = all_rows(image);
	autoclose int fd = open(path_of(library), O_RDONLY | O_CLOEXEC);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	size_t compared = 0;

	for (size_t i = 0; i + 1 < rows.count; i++) {
		uint64_t first, last;

		assert_true(rows.items[i].offset < rows.items[i + 1].offset);
		if (image_address_of(image, rows.items[i].offset, &first) ||
		    image_address_of(image, rows.items[i + 1].offset - 1, &last))
			continue;
		compared += compare_rule(cfi, first, &rows.items[i].rule);
		compare_rule(cfi, last, &rows.items[i].rule);
	}
	assert_true(compared > rows.count * 3 / 4);
	dwarf_cfi_end(cfi);
	elf_end(elf);
	free(rows.items);
}

static void rows_agree_with_libdw(void **state)
{
	compare_library("libc.so.6");
	compare_library("libm.so.6");
	compare_library("libzstd.so.1");
	compare_library("libdw.so.1");
}

/* Padding never runs, and its CFI is whatever came before. `code` is at a row's first byte. */
static bool is_padding(const uint8_t *code)
{
#ifdef ARCH_X86
	while (*code == 0x66 || *code == 0x2e)
		code++;
	return code[0] == 0x90 || (code[0] == 0x0f && code[1] == 0x1f);
#else
	return !memcmp(code, "\x1f\x20\x03\xd5", 4);
#endif
}

static void compare_inferred(const char *library)
{
	AUTO_CLEAR(buffer_clear) struct buffer content = content_of(library);
	AUTO(image_free) struct image *image = image_of(library);
	AUTO_CLEAR(rows_clear) struct row_writer inferred = {};
	uint64_t address, size, offset, known = 0, right = 0, wrong = 0;
	struct image_rows rows = all_rows(image);
	struct extent code;

	assert_int_equal(image_find_section(image, ".text", &address, &size), 0);
	assert_int_equal(image_offset_of(image, address, &offset), 0);
	code = extent_of_memory(content.data + offset, size);
	inferred = rows_begin(offset, offset + size);
	infer_rows(&code, offset, &inferred);
	for (size_t at = 0, guess = 0; offset < inferred.end; offset++) {
		const struct unwind_rule *expected, *rule;

		while (at + 1 < rows.count && rows.items[at + 1].offset <= offset)
			at++;
		guess += rows_end_of(&inferred, guess) <= offset;
		expected = &rows.items[at].rule;
		rule = &inferred.rows.items[guess].rule;
		if (expected->kind != RULE_OFFSET || expected->cfa_register != ARCH_SP ||
		    is_padding(content.data +
			       MAX(rows.items[at].offset, inferred.rows.items[guess].offset)))
			continue;
		known++;
		if (rule->kind == RULE_NONE)
			continue;
		if (rule->cfa_offset == expected->cfa_offset &&
		    rule->return_offset == expected->return_offset &&
		    (rule->fp_offset == expected->fp_offset ||
		     -expected->fp_offset > expected->cfa_offset))
			right++;
		else
			wrong++;
	}
	print_message("%s: %.2f%% right, %.2f%% wrong\n", library,
		      100.0 * (double)right / (double)known, 100.0 * (double)wrong / (double)known);
	assert_true(right > known * 9 / 10);
	assert_true(wrong < known / 100);
	free(rows.items);
}

/* musl has nothing to compare with, so the inference is tried on code that has. */
static void inferred_rules_agree_with_cfi(void **state)
{
	compare_inferred("libc.so.6");
	compare_inferred("libdw.so.1");
	compare_inferred("libzstd.so.1");
}

static void pages_add_up_to_the_whole(void **state)
{
	AUTO(image_free) struct image *image = image_of("libc.so.6");
	struct image_rows whole = all_rows(image), page = {};
	uint64_t end = image_info(image)->code_end, step = 4099;
	size_t at = 0;

	for (uint64_t start = 0; start < end; start += step) {
		assert_int_equal(image_rows(image, start, MIN(start + step, end), &page), 0);
		assert_int_equal(page.items[0].offset, start);
		for (size_t i = 0; i < page.count; i++) {
			while (at + 1 < whole.count &&
			       whole.items[at + 1].offset <= page.items[i].offset)
				at++;
			assert_memory_equal(&page.items[i].rule, &whole.items[at].rule,
					    sizeof(struct unwind_rule));
		}
	}
	free(whole.items);
	free(page.items);
}

static void rows_need_no_search_table(void **state)
{
	AUTO_CLEAR(buffer_clear) struct buffer content = content_of("libc.so.6");
	AUTO(image_free) struct image *original = image_of("libc.so.6"), *changed = NULL;
	const Elf64_Ehdr *header = (void *)content.data;
	Elf64_Phdr *segments = (void *)(content.data + header->e_phoff);
	struct image_rows expected = all_rows(original), rows;

	for (int i = 0; i < header->e_phnum; i++)
		if (segments[i].p_type == PT_GNU_EH_FRAME)
			segments[i].p_type = PT_NULL;
	changed = image_of_fd(scratch_file(content.data, content.size));
	for (int round = 0; round < 2; round++) {
		size_t held;

		rows = all_rows(changed);
		assert_int_equal(rows.count, expected.count);
		assert_memory_equal(rows.items, expected.items, rows.count * sizeof(*rows.items));
		free(rows.items);
		held = image_memory(changed);
		image_trim(changed);
		assert_true(image_memory(changed) < held);
	}
	free(expected.items);
}

static void names_need_no_section_headers(void **state)
{
	AUTO_CLEAR(buffer_clear) struct buffer content = content_of("libzstd.so.1");
	AUTO(image_free) struct image *image = NULL;
	Elf64_Ehdr *header = (void *)content.data;

	header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
	image = image_of_fd(scratch_file(content.data, content.size));
	assert_string_equal(name_at(image, export_address(image, "ZSTD_compress") + 1),
			    "ZSTD_compress");
}

static void the_plainest_alias_is_chosen(void **state)
{
	AUTO(image_free) struct image *image = image_of("libc.so.6");

	assert_string_equal(name_at(image, export_address(image, "__libc_malloc")), "malloc");
	assert_string_equal(name_at(image, export_address(image, "__libc_free")), "free");
	assert_string_equal(name_at(image, export_address(image, "_IO_puts")), "puts");
}

static void stripped_code_gets_its_start_and_no_name(void **state)
{
	AUTO(image_free) struct image *image = image_of("libc.so.6");
	AUTO_CLEAR(frame_names_clear) struct frame_names names = {};
	struct image_rows rows = all_rows(image);
	void *base = dlopen("libc.so.6", RTLD_LAZY);
	struct link_map *map;
	size_t unnamed = 0;

	dlinfo(base, RTLD_DI_LINKMAP, (void *)&map);
	for (size_t i = 0; i < rows.count && !image_info(image)->has_symbols; i += 37) {
		uint64_t address, start, end, offset = rows.items[i].offset;
		Dl_info exported;

		if (image_address_of(image, offset, &address) ||
		    image_function_bounds(image, address, &start, &end))
			continue;
		image_name(image, offset, &names);
		if (strstr(first_function(&names), "@plt"))
			continue;
		assert_true(dladdr((void *)(map->l_addr + address), &exported));
		assert_int_equal(names.count, exported.dli_sname != NULL);
		unnamed += !names.count;
		if (!names.count)
			assert_in_range(names.function_start, offset - (address - start), offset);
	}
	assert_true(unnamed || image_info(image)->has_symbols);
	free(rows.items);
}

/* Going up, an image answers from the function that it found last. Going down it cannot. */
static void names_do_not_depend_on_the_order_of_asking(void **state)
{
	AUTO(image_free) struct image *image = image_of("libc.so.6");
	AUTO_CLEAR(text_list_clear) struct text_list rising = {};
	uint64_t start = export_address(image, "getpid");

	for (size_t i = 0; i < LIST_MAX_ITEMS; i++)
		assert_int_equal(text_list_add(&rising, name_at(image, start + 3 * i)), 0);
	for (size_t i = rising.count; i-- > 0;)
		assert_string_equal(name_at(image, start + 3 * i), rising.items[i]);
}

static void stubs_are_named_after_their_targets(void **state)
{
	AUTO(image_free) struct image *image = image_of("libdw.so.1");
	uint64_t start, size;
	bool found = false;

	assert_true(!image_find_section(image, ".plt.sec", &start, &size) ||
		    !image_find_section(image, ".plt", &start, &size));
	for (uint64_t address = start; address < start + size; address += 8)
		found |= text_equal(name_at(image, address), "elf_getdata@plt");
	assert_true(found);
}

static void count_symbol(void *context, const struct image_symbol *symbol)
{
	assert_non_null(text_after(symbol->name, "pthread_spin_"));
	++*(int *)context;
}

static void symbols_are_found_by_name(void **state)
{
	AUTO(image_free) struct image *image = image_of("libc.so.6");
	AUTO(image_free) struct image *own = image_of_fd(open("/proc/self/exe", O_RDONLY));
	struct image_symbol symbol;
	int count = 0;

	assert_int_equal(image_find_symbol(image, "no_such_symbol", &symbol), -ENOENT);
	assert_int_equal(image_find_export(own, "count_symbol", &symbol), -ENOENT);
	assert_int_equal(image_find_symbol(own, "count_symbol", &symbol), 0);
	assert_string_equal(name_at(own, symbol.address + symbol.size - 1), "count_symbol");
	image_visit_symbols(image, "pthread_spin_", count_symbol, &count);
	assert_true(count >= 5);
}

static void the_vdso_is_an_ordinary_file(void **state)
{
	const Elf64_Ehdr *header = (void *)getauxval(AT_SYSINFO_EHDR);
	AUTO_CLEAR(buffer_clear) struct buffer copy = {};
	AUTO(image_free) struct image *image = NULL;
#ifdef ARCH_X86
	const char *symbol = "__vdso_gettimeofday";
#else
	const char *symbol = "__kernel_gettimeofday";
#endif

	buffer_add(&copy, header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr));
	image = image_of_fd(scratch_file(copy.data, copy.size));
	assert_true(text_ends_with(name_at(image, export_address(image, symbol)), "gettimeofday"));
}

static void a_file_may_shrink_while_it_is_open(void **state)
{
	AUTO_CLEAR(buffer_clear) struct buffer content = content_of("libzstd.so.1");
	int fd = scratch_file(content.data, content.size);
	AUTO(image_free) struct image *image = image_of_fd(fd);
	uint64_t address = export_address(image, "ZSTD_compress");
	struct image_rows rows;

	assert_string_equal(name_at(image, address), "ZSTD_compress");
	assert_int_equal(ftruncate(fd, 100), 0);
	assert_string_equal(name_at(image, address), "");
	rows = all_rows(image);
	assert_true(rows.count < 8);
	free(rows.items);
}

static void other_files_are_refused(void **state)
{
	AUTO_CLEAR(buffer_clear) struct buffer content = content_of("libzstd.so.1");
	const struct image_options options = {};
	struct image *image;

	assert_int_equal(image_open(scratch_file("#!/bin/sh\n", 10), &options, &image), -ENOEXEC);
	((Elf64_Ehdr *)content.data)->e_machine = EM_RISCV;
	assert_int_equal(image_open(scratch_file(content.data, content.size), &options, &image),
			 -ENOEXEC);
}

static void names_are_demangled_without_parameters(void **state)
{
	static const char *const pairs[][2] = {
		{ "_ZN4shop4Cart5totalEid", "shop::Cart::total" },
		{ "_Z3maxIiET_S0_S0_", "max<int>" },
		{ "_ZN4shop3payEv.cold", "shop::pay" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write" },
		{ "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
		{ "_Znonsense", "_Znonsense" },
		{ "main", "main" },
	};
	char text[64];

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		assert_string_equal(demangle(pairs[i][0], text, sizeof(text)), pairs[i][1]);
	assert_string_equal(demangle(pairs[0][0], text, 8), "shop::C");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_agree_with_libdw),
		cmocka_unit_test(inferred_rules_agree_with_cfi),
		cmocka_unit_test(pages_add_up_to_the_whole),
		cmocka_unit_test(rows_need_no_search_table),
		cmocka_unit_test(names_need_no_section_headers),
		cmocka_unit_test(the_plainest_alias_is_chosen),
		cmocka_unit_test(stripped_code_gets_its_start_and_no_name),
		cmocka_unit_test(names_do_not_depend_on_the_order_of_asking),
		cmocka_unit_test(stubs_are_named_after_their_targets),
		cmocka_unit_test(symbols_are_found_by_name),
		cmocka_unit_test(the_vdso_is_an_ordinary_file),
		cmocka_unit_test(a_file_may_shrink_while_it_is_open),
		cmocka_unit_test(other_files_are_refused),
		cmocka_unit_test(names_are_demangled_without_parameters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
