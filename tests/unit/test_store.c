/* The directory of batches: queries, limits, damage and old versions. */
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>

#include "base/file.h"
#include "profiles.h"
#include "scratch.h"
#include "store/history.h"

/* What version 1 of the format made of a small profile. Every later version must read it. */
static const char version_1[] =
	"\x50\x2a\x4d\x18\x28\x00\x00\x00\x9a\xbb\x7d\xf6\xbf\x40\x12\xa5\x48\x50\x52\x46\x01\x00"
	"\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x2a\x36\xfe\x9c\x97\x17\x00\xe4\x0b\x54"
	"\x02\x00\x00\x00\x28\xb5\x2f\xfd\x20\x94\x55\x04\x00\x62\x48\x1f\x28\x80\xc5\xe9\x80\x63"
	"\x22\x1b\x3a\x0a\x4f\x64\x01\x98\xa9\xda\x0f\xed\x9e\xdd\x4b\x8b\xf1\xd0\xb2\x29\x68\x82"
	"\xda\xad\x42\x70\xf0\x03\xd4\xa3\xed\xb2\xc9\x94\x02\x66\x7a\xf5\x37\x33\x99\xce\x77\x5f"
	"\x20\x5c\xd5\x7a\x81\x3a\x8d\xfa\x07\x8b\xd9\xd5\x56\x47\xef\x7d\x80\xbd\x59\xfd\x2d\xdd"
	"\x42\x5a\x0f\x45\xc3\xae\x6a\xf0\xb9\x2e\x27\x59\x32\xda\x11\x25\x4f\xcd\x49\xc3\xd7\x2a"
	"\x4b\x4f\xf3\xe4\xe0\x63\xc0\x67\x8a\x8a\x22\xc7\xd8\x20\xf8\x12\xd0\xe0\x8b\x88\x50\x2e"
	"\xd3\x80\x09\x80\x00\x54\x24\x73\x3e\x03\x00\x33\x07\xfc\x0c\x3c\x66\xa0\xce";

static struct store *open_store(const char *path, uint64_t max_bytes, uint64_t max_age_ns)
{
	struct store *store = NULL;

	assert_int_equal(
		store_open(path, &(struct store_limits){ max_bytes, max_age_ns }, &store, NULL), 0);
	return store;
}

/* Batch `index` is the 10 s from SOME_TIME_NS + 10 s * index, and has `1 << index` as its value. */
static void append(struct store *store, int index)
{
	AUTO(profile_free)
	struct profile *profile = empty_profile(SOME_TIME_NS + 10 * SECOND_NS * index);
	struct profile_sample sample = { .event = profile_add_event(profile, "cpu", 0),
					 .value = 1LL << index };

	profile_add_sample(profile, &sample);
	assert_int_equal(history_append(store, profile, NULL), 0);
}

static int64_t stored_total(const char *path, uint64_t since_ns, uint64_t until_ns,
			    struct store_scan_result *result)
{
	AUTO(profile_free) struct profile *sum = NULL;

	assert_int_equal(history_query(path, since_ns, until_ns, NULL, &sum, result, NULL), 0);
	return total_of(sum, "cpu");
}

static int open_batch(const char *path, int number)
{
	char pattern[256];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "%s/%012d-*.batch", path, number);
	assert_int_equal(glob(pattern, 0, NULL, &found), 0);

	int fd = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);

	globfree(&found);
	return fd;
}

static void put_file(struct store *store, const char *name, const void *data, size_t size)
{
	autoclose int fd = openat(store_directory(store), name, O_WRONLY | O_CREAT, 0600);

	assert_int_equal(file_write_all(fd, data, size), 0);
}

static void a_query_takes_the_batches_that_overlap_its_range(void **state)
{
	AUTO(store_close) struct store *store = open_store(*state, 0, 0);

	for (int i = 0; i < 5; i++)
		append(store, i);
	assert_int_equal(stored_total(*state, 0, 0, NULL), 31);
	assert_int_equal(stored_total(*state, SOME_TIME_NS + 10 * SECOND_NS,
				      SOME_TIME_NS + 30 * SECOND_NS, NULL),
			 2 + 4);
	assert_int_equal(stored_total(*state, SOME_TIME_NS + 40 * SECOND_NS - 1, 0, NULL), 8 + 16);
	assert_int_equal(stored_total(*state, 0, SOME_TIME_NS, NULL), 0);
}

static void limits_remove_the_oldest_and_numbers_go_on(void **state)
{
	AUTO(store_close) struct store *store = open_store(*state, 3 * 4096UL, 0);
	struct store_stats stats;

	put_file(store, "notes.batch", "mine", 4);
	for (int i = 0; i < 6; i++)
		append(store, i);
	store_stats(store, &stats);
	assert_int_equal(stats.expired, 3);
	assert_int_equal(stats.bytes, 3 * 4096);
	assert_int_equal(stored_total(*state, 0, 0, NULL), 8 + 16 + 32);

	store_close(store);
	store = open_store(*state, 0, 3600 * SECOND_NS);
	assert_int_equal(stored_total(*state, 0, 0, NULL), 32);
	append(store, 6);
	assert_int_equal(store_newest(store), 7);
	assert_int_equal(faccessat(store_directory(store), "notes.batch", F_OK, 0), 0);
}

static void damaged_batches_are_set_aside_and_their_neighbours_read(void **state)
{
	AUTO(store_close) struct store *store = open_store(*state, 0, 0);
	struct store_scan_result result;
	struct store_stats stats;

	for (int i = 0; i < 4; i++)
		append(store, i);

	autoclose int flipped = open_batch(*state, 2);
	autoclose int cut = open_batch(*state, 4);

	assert_int_equal(pwrite(flipped, "\xaa\xbb", 2, 60), 2);
	assert_int_equal(ftruncate(cut, 20), 0);
	put_file(store, "unfinished", "half", 4);
	assert_int_equal(stored_total(*state, 0, 0, &result), 1 + 4);
	assert_int_equal(result.corrupt, 2);

	store_close(store);
	store = open_store(*state, 0, 0);
	store_stats(store, &stats);
	assert_int_equal(stats.corrupt, 3);
	assert_int_equal(stats.batches, 2);

	store_close(store);
	store = open_store(*state, 0, 0);
	append(store, 4);
	assert_int_equal(store_newest(store), 5);
	assert_int_equal(stored_total(*state, 0, 0, NULL), 1 + 4 + 16);
}

static void a_second_writer_is_refused(void **state)
{
	AUTO(store_close) struct store *store = open_store(*state, 0, 0);
	struct store *second = NULL;
	struct problem problem;

	assert_int_equal(store_open(*state, &(struct store_limits){}, &second, &problem), -EBUSY);
	assert_non_null(strstr(problem.text, "--store"));
}

static void *append_many(void *store)
{
	for (int i = 0; i < 40; i++)
		store_append(store, SOME_TIME_NS, 1, "content", 7, NULL);
	return NULL;
}

static void readers_never_see_half_a_batch(void **state)
{
	AUTO(store_close) struct store *store = open_store(*state, 2 * 4096UL, 0);
	AUTO_CLEAR(buffer_clear) struct buffer content = {};
	struct store_stats stats = {};
	pthread_t writer;

	assert_int_equal(pthread_create(&writer, NULL, append_many, store), 0);
	while (stats.written + stats.failed < 40) {
		struct batch_info info;
		int error = store_read(store, store_newest(store), &info, &content);

		assert_true(error == -ENOENT || text_equal(buffer_text(&content), "content"));
		buffer_truncate(&content, 0);
		store_stats(store, &stats);
	}
	pthread_join(writer, NULL);
	assert_int_equal(stats.failed + stats.corrupt, 0);
}

static void version_1_still_reads(void **state)
{
	AUTO(store_close) struct store *store = open_store(*state, 0, 0);
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO_CLEAR(buffer_clear) struct buffer folded = {};

	put_file(store, "000000000001-1700000000-1700000011.batch", version_1,
		 sizeof(version_1) - 1);
	assert_int_equal(history_query(*state, 0, 0, NULL, &profile, NULL, NULL), 0);
	assert_int_equal(format_write(format_by_name("folded"), profile, NULL, &folded, NULL), 0);
	assert_string_equal(buffer_text(&folded), "app;main;inlined;read_[k] 3\n");
	assert_int_equal(total_of(profile, "cpu"), 30 * MILLISECOND_NS);
	assert_int_equal(profile->taken, 4);
	assert_string_equal(profile_sample_label(profile, profile->samples, LABEL_THREAD),
			    "worker");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_query_takes_the_batches_that_overlap_its_range),
		scratch_test(limits_remove_the_oldest_and_numbers_go_on),
		scratch_test(damaged_batches_are_set_aside_and_their_neighbours_read),
		scratch_test(a_second_writer_is_refused),
		scratch_test(readers_never_see_half_a_batch),
		scratch_test(version_1_still_reads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
