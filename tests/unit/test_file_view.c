/* A file reads alike by its descriptor and by a mapping, also when its size changes. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/parcel.h"
#include "inspector/file_view.h"
#include "scratch.h"

#define FAR 1000000

static void follow_changes(size_t packed, bool is_mapped)
{
	autoclose int file = scratch_file("first", 5);
	autoclose int path_fd = -1;
	AUTO_CLEAR(file_view_close) struct file_view view;
	char path[32], bytes[5];
	struct stat status;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	path_fd = open(path, O_PATH | O_CLOEXEC);
	assert_int_equal(file_view_open(&view, packed ? parcel_new((int[]){ file, path_fd }, packed)
						      : dup(file)),
			 0);
	file_view_settle(&view);
	assert_int_equal(view.fd < 0, is_mapped);
	assert_int_equal(file_view_read(&view, bytes, 5, 0), 0);
	assert_memory_equal(bytes, "first", 5);
	assert_int_equal(file_view_read(&view, bytes, 5, 1), -ENODATA);

	assert_int_equal(pwrite(file, "later", 5, FAR), 5);
	assert_int_equal(file_view_stat(&view, &status), 0);
	assert_int_equal(status.st_size, FAR + 5);
	assert_int_equal(file_view_read(&view, bytes, 5, FAR), 0);
	assert_memory_equal(bytes, "later", 5);

	assert_int_equal(ftruncate(file, 5), 0);
	assert_int_equal(file_view_read(&view, bytes, 5, FAR), -ENODATA);
	assert_int_equal(file_view_read(&view, bytes, 5, UINT64_MAX), -ENODATA);
}

static void a_plain_descriptor_is_kept(void **state)
{
	follow_changes(0, false);
}

static void a_file_alone_in_its_parcel_is_kept(void **state)
{
	follow_changes(1, false);
}

static void a_file_with_its_path_is_mapped(void **state)
{
	follow_changes(2, true);
}

static void an_empty_parcel_is_refused(void **state)
{
	struct file_view view;

	assert_int_equal(file_view_open(&view, parcel_new(NULL, 0)), -ENODATA);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_plain_descriptor_is_kept),
		cmocka_unit_test(a_file_alone_in_its_parcel_is_kept),
		cmocka_unit_test(a_file_with_its_path_is_mapped),
		cmocka_unit_test(an_empty_parcel_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
