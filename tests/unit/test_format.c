/* Batches, pprof, folded stacks and the summary: mostly round trips of seeded profiles. */
#include "format/batch.h"
#include "format/compress.h"
#include "profile/select.h"
#include "profiles.h"

#define SEEDS 25

static struct buffer written(const char *format, const struct profile *profile,
			     const struct profile *base)
{
	struct buffer out = {};

	assert_int_equal(format_write(format_by_name(format), profile,
				      &(struct format_options){ .base = base }, &out, NULL),
			 0);
	return out;
}

static struct profile *from_text(const char *text)
{
	struct profile *profile = NULL;

	assert_int_equal(format_read(text, strlen(text), NULL, &profile, NULL), 0);
	return profile;
}

static void a_batch_holds_the_whole_profile(void **state)
{
	for (size_t seed = 0; seed < SEEDS; seed++) {
		AUTO(profile_free) struct profile *profile = random_profile(seed, 5, seed * 20);
		AUTO(profile_free) struct profile *decoded = NULL;
		AUTO_CLEAR(buffer_clear) struct buffer batch = {};

		assert_int_equal(batch_encode(profile, &batch), 0);
		assert_int_equal(batch_decode(batch.data, batch.size, &decoded), 0);
		assert_int_equal(digest_of(decoded), digest_of(profile));
		assert_int_equal(decoded->event_count, 5);
		assert_int_equal(batch_decode(batch.data, batch.size - 1, &decoded), -EBADMSG);
	}
}

static void pprof_holds_all_but_the_private_labels(void **state)
{
	for (size_t seed = 0; seed < SEEDS; seed++) {
		AUTO(profile_free)
		struct profile *profile = random_profile(seed, 1 + seed % 5, seed * 20);
		AUTO(profile_free) struct profile *public = NULL;
		AUTO(profile_free) struct profile *read = NULL;
		AUTO_CLEAR(buffer_clear) struct buffer file = written("pprof", profile, NULL);

		assert_int_equal(profile_select(profile, NULL, &public), 0);
		assert_int_equal(format_read(file.data, file.size, NULL, &read, NULL), 0);
		assert_int_equal(digest_of(read), digest_of(public));
		assert_int_equal(format_read(file.data, file.size - 9, NULL, &read, NULL),
				 -EBADMSG);
	}
}

static void folded_stacks_read_back_as_they_were_written(void **state)
{
	for (size_t seed = 0; seed < SEEDS; seed++) {
		AUTO(profile_free) struct profile *profile = random_profile(seed, 1, seed * 20);
		AUTO_CLEAR(buffer_clear) struct buffer first = written("folded", profile, NULL);
		AUTO(profile_free) struct profile *read = from_text(buffer_text(&first));
		AUTO_CLEAR(buffer_clear) struct buffer second = written("folded", read, NULL);
		int64_t count = 0;

		assert_string_equal(buffer_text(&first), buffer_text(&second));
		assert_null(strpbrk(buffer_text(&first), "\x1b\t\xff"));
		for (size_t i = 0; i < profile->sample_count; i++)
			count += profile->samples[i].count;
		for (size_t i = 0; i < read->sample_count; i++)
			count -= read->samples[i].count;
		assert_int_equal(count, 0);
	}
}

static void no_format_holds_a_private_label(void **state)
{
	AUTO(profile_free) struct profile *profile = random_profile(1, 1, 50);

	for (size_t i = 0; format_at(i); i++) {
		AUTO_CLEAR(buffer_clear)
		struct buffer file = written(format_at(i)->name, profile, NULL);
		AUTO_CLEAR(buffer_clear) struct buffer plain = {};

		if (gzip_expand(file.data, file.size, 1 << 20, &plain) < 0)
			buffer_add(&plain, file.data, file.size);
		assert_non_null(memmem(plain.data, plain.size, "web", 3));
		assert_null(memmem(plain.data, plain.size, OWNER_SECRET, strlen(OWNER_SECRET)));
		assert_null(memmem(plain.data, plain.size, LABEL_PRIVATE_PREFIX,
				   strlen(LABEL_PRIVATE_PREFIX)));
	}
}

static void folded_files_read_as_people_write_them(void **state)
{
	AUTO(profile_free)
	struct profile *profile = from_text("\xef\xbb\xbf# made by a tool\r\n\r\n"
					    "app;main;read_[k] 2 \r\napp;main;a b\t1.6\r"
					    "app;main;read_[k]   3");
	AUTO_CLEAR(buffer_clear) struct buffer text = written("folded", profile, NULL);
	struct problem problem;

	assert_string_equal(buffer_text(&text), "app;main;a b 2\napp;main;read_[k] 5\n");
	assert_int_equal(format_read("a;b 1\na;c\n", 10, NULL, &profile, &problem), -EBADMSG);
	assert_non_null(strstr(problem.text, "line 2"));
}

static void a_difference_leaves_out_what_is_equal(void **state)
{
	AUTO(profile_free) struct profile *after = from_text("p;a 5\np;b 2\np;c 1\n");
	AUTO(profile_free) struct profile *before = from_text("p;a 5\np;b 5\n");
	AUTO_CLEAR(buffer_clear) struct buffer folded = written("folded", after, before);
	AUTO_CLEAR(buffer_clear) struct buffer summary = written("text", after, before);

	assert_string_equal(buffer_text(&folded), "p;b -3\np;c 1\n");
	assert_non_null(strstr(buffer_text(&summary), "cpu: -2 (-20.0%) from the base's 10"));
}

static void the_summary_counts_recursion_once(void **state)
{
	AUTO(profile_free)
	struct profile *profile = from_text("p;f;f;g 3\np;[incomplete: x];f 1\n");
	AUTO_CLEAR(buffer_clear) struct buffer summary = written("text", profile, NULL);

	assert_non_null(strstr(buffer_text(&summary), "4 samples, 75.0% in whole stacks"));
	assert_non_null(
		strstr(buffer_text(&summary), "25.0%          1    100.0%          4  f\n"));
}

static void folded_stacks_refuse_two_events(void **state)
{
	AUTO(profile_free) struct profile *profile = random_profile(1, 2, 50);
	struct buffer out = {};
	struct problem problem;

	assert_int_equal(format_write(format_by_path("x.FOLDED"), profile, NULL, &out, &problem),
			 -EINVAL);
	assert_non_null(strstr(problem.text, "-e"));
}

static void expansion_stops_at_its_limit(void **state)
{
	static const char zeroes[1 << 18];
	AUTO_CLEAR(buffer_clear) struct buffer gzip = {};
	AUTO_CLEAR(buffer_clear) struct buffer zstd = {};
	AUTO_CLEAR(buffer_clear) struct buffer out = {};

	assert_int_equal(gzip_compress(zeroes, sizeof(zeroes), &gzip), 0);
	assert_int_equal(zstd_compress(zeroes, sizeof(zeroes), &zstd), 0);
	assert_int_equal(zstd_expand(zstd.data, zstd.size, 1000, &out), -EFBIG);
	assert_int_equal(gzip_expand(gzip.data, gzip.size, 1000, &out), -EFBIG);
	assert_true(out.size < sizeof(zeroes) / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_batch_holds_the_whole_profile),
		cmocka_unit_test(pprof_holds_all_but_the_private_labels),
		cmocka_unit_test(folded_stacks_read_back_as_they_were_written),
		cmocka_unit_test(no_format_holds_a_private_label),
		cmocka_unit_test(folded_files_read_as_people_write_them),
		cmocka_unit_test(a_difference_leaves_out_what_is_equal),
		cmocka_unit_test(the_summary_counts_recursion_once),
		cmocka_unit_test(folded_stacks_refuse_two_events),
		cmocka_unit_test(expansion_stops_at_its_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
