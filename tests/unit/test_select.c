/* Filtering and summing profiles. */
#include "profile/select.h"
#include "profiles.h"

static void add(struct profile *profile, const char *event, const char *service, int64_t value)
{
	uint32_t frame = profile_add_frame(profile, FRAME_NATIVE, "main");
	struct profile_sample sample = {
		.event = profile_add_event(profile, event, 0),
		.stack = profile_add_stack(profile, &frame, 1),
		.process = LABEL_SET(profile, LABEL_SERVICE, service, LABEL_OWNER_UID, "1000"),
		.count = 1,
		.value = value,
	};

	profile_add_sample(profile, &sample);
}

static int64_t total_where(const char *first, const char *second)
{
	AUTO(profile_free) struct profile *profile = empty_profile(SOME_TIME_NS);
	AUTO(profile_free) struct profile *selected = NULL;
	const char *where[] = { first, second };
	struct profile_filter filter = { .where = where, .where_count = second ? 2 : 1 };

	add(profile, "cpu", "web", 1);
	add(profile, "cpu", "web[2]", 10);
	add(profile, "cpu", "db", 100);
	add(profile, "cpu", "", 1000);
	assert_int_equal(profile_filter_check(&filter, NULL), 0);
	assert_int_equal(profile_select(profile, &filter, &selected), 0);
	return total_of(selected, "cpu");
}

static void conditions_select_by_label(void **state)
{
	const char *bad = "service.name";

	assert_int_equal(total_where("service.name=web", NULL), 1);
	assert_int_equal(total_where("service.name=web[2]", NULL), 10);
	assert_int_equal(total_where("service.name=", NULL), 1000);
	assert_int_equal(total_where("service.name=web", "service.name=db"), 101);
	assert_int_equal(total_where("service.name=web*", "service.name!=web"), 10);
	assert_int_equal(total_where("service.name=web", "host.name=other"), 0);
	assert_int_equal(total_where(LABEL_OWNER_UID "=1000", NULL), 0);
	assert_int_equal(profile_filter_check(
				 &(struct profile_filter){ .where = &bad, .where_count = 1 }, NULL),
			 -EINVAL);
}

static void only_the_latest_state_of_a_live_event_counts(void **state)
{
	/* Out of order; neighbours overlap by a moment, and two hosts share the last interval. */
	static const uint64_t starts_ms[] = { 9999, 19998, 0, 21000 };
	AUTO(profile_merger_free) struct profile_merger *merger = NULL;
	AUTO(profile_free) struct profile *sum = NULL;
	int64_t value = 1;

	assert_int_equal(profile_merger_new(NULL, &merger), 0);
	for (size_t i = 0; i < ARRAY_SIZE(starts_ms); i++, value *= 10) {
		AUTO(profile_free)
		struct profile *profile =
			empty_profile(SOME_TIME_NS + starts_ms[i] * MILLISECOND_NS);

		add(profile, "heap", "web", value);
		add(profile, "alloc", "web", value);
		assert_int_equal(profile_merger_add(merger, profile), 0);
	}
	assert_int_equal(profile_merger_finish(merger, &sum), 0);
	assert_int_equal(total_of(sum, "alloc"), 1111);
	assert_int_equal(total_of(sum, "heap"), 1010);
	assert_int_equal(sum->start_ns, SOME_TIME_NS);
	assert_int_equal(sum->duration_ns, 31 * SECOND_NS);
}

static double share_of(const struct profile *profile, const char *process)
{
	int64_t sum = 0;

	for (size_t i = 0; i < profile->sample_count; i++)
		if (text_equal(profile_sample_label(profile, &profile->samples[i], LABEL_PROCESS),
			       process))
			sum += profile->samples[i].value;
	return (double)sum / (double)total_of(profile, "cpu");
}

static void a_sum_stays_within_its_memory_and_keeps_its_shape(void **state)
{
	const char *const keep[] = { LABEL_PROCESS, NULL };
	struct profile_filter filter = { .max_memory = 1 << 20, .keep_labels = keep };
	AUTO(profile_merger_free) struct profile_merger *merger = NULL;
	AUTO(profile_free) struct profile *sum = NULL;
	int64_t total = 0, late = 0;

	assert_int_equal(profile_merger_new(&filter, &merger), 0);
	for (size_t seed = 0; seed < 100; seed++) {
		AUTO(profile_free) struct profile *profile = random_profile(seed, 1, 300);

		/* What comes long after memory has run short counts as much as the rest. */
		for (size_t i = 0; seed >= 75 && i < profile->sample_count; i++)
			profile->samples[i].process = LABEL_SET(profile, LABEL_PROCESS, "late");
		total += total_of(profile, "cpu");
		late += seed >= 75 ? total_of(profile, "cpu") : 0;
		assert_int_equal(profile_merger_add(merger, profile), 0);
	}
	assert_int_equal(profile_merger_finish(merger, &sum), 0);
	assert_true(sum->thinned);
	assert_in_range(profile_memory(sum), filter.max_memory / 3, filter.max_memory);
	assert_int_equal(total_of(sum, "cpu"), total);
	assert_float_equal(share_of(sum, "late"), (double)late / (double)total, 0.02);
	assert_float_equal(share_of(sum, "web"), 0.25, 0.05);
	assert_null(profile_sample_label(sum, sum->samples, LABEL_PID));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(conditions_select_by_label),
		cmocka_unit_test(only_the_latest_state_of_a_live_event_counts),
		cmocka_unit_test(a_sum_stays_within_its_memory_and_keeps_its_shape),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
