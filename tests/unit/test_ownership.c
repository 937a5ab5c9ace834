/* Which samples a caller of the socket may see. */
#include "profiles.h"
#include "serve/ownership.h"

#define HOST 4026531836ULL
#define INNER 4026532001ULL
/* Born 5 s after the boot. */
#define IN_CONTAINER "4026531836:0:900,4026532001:5000000123:7"

static struct caller tenant(void)
{
	return (struct caller){ true, false, 1000, 1, INNER, 5 * sysconf(_SC_CLK_TCK) };
}

static void a_caller_sees_its_own_namespace_and_those_below(void **state)
{
	const struct caller user = { true, false, 1000, 0, HOST }, inner = tenant();

	assert_int_equal(ownership_pid(&user, "1000", IN_CONTAINER), 900);
	assert_int_equal(ownership_pid(&inner, "1000", IN_CONTAINER), 7);
	assert_int_equal(ownership_pid(&inner, "1000", IN_CONTAINER ",4026532002:6000000000:1"), 7);
}

static void everything_else_is_hidden(void **state)
{
	static const char *const others[][2] = {
		{ "1001", IN_CONTAINER },
		{ NULL, IN_CONTAINER },
		{ "", IN_CONTAINER },
		{ "1000", NULL },
		{ "1000", "4026531836:0:900" },
		{ "1000", "4026531836:0:900,4026532009:5000000123:7" },
		{ "1000", "4026531836:0:900,4026532001:4000000000:7" },
		{ "1000", "4026531836:0:900,4026532001:5000000123" },
	};
	const struct caller inner = tenant();

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_int_equal(ownership_pid(&inner, others[i][0], others[i][1]), 0);
	assert_int_equal(ownership_pid(&(struct caller){}, "0", "0:0:1"), 0);
}

static struct profile *view_at(uint64_t start_ns)
{
	AUTO(profile_free) struct profile *batch = empty_profile(start_ns);
	const struct caller inner = tenant();
	struct profile_sample sample = { profile_add_event(batch, "cpu", 1), .count = 3 };
	struct profile *view = NULL;

	batch->taken = 100;
	batch->lost = 10;
	sample.process = LABEL_SET(batch, LABEL_PID, "900", LABEL_OWNER_UID, "1000",
				   LABEL_OWNER_NAMESPACES, IN_CONTAINER);
	profile_add_sample(batch, &sample);
	sample.process = LABEL_SET(batch, LABEL_PROCESS, "secret");
	profile_add_sample(batch, &sample);
	assert_int_equal(ownership_view(&inner, batch, &view), 0);
	return view;
}

static void a_view_holds_no_trace_of_others(void **state)
{
	AUTO(profile_free) struct profile *view = view_at(realtime_ns());

	assert_int_equal(view->sample_count, 1);
	assert_string_equal(profile_sample_label(view, view->samples, LABEL_PID), "7");
	assert_null(profile_sample_label(view, view->samples, LABEL_OWNER_UID));
	assert_int_equal(intern_find(&view->strings, "secret", strlen("secret")), -ENOENT);
	assert_int_equal(view->taken, 3);
	assert_int_equal(view->lost, 0);
}

static void a_namespace_of_an_earlier_boot_is_another(void **state)
{
	uint64_t boot_ns = realtime_ns() - clock_ns(CLOCK_BOOTTIME);
	AUTO(profile_free) struct profile *view = view_at(boot_ns - 60 * SECOND_NS);

	assert_int_equal(view->sample_count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_caller_sees_its_own_namespace_and_those_below),
		cmocka_unit_test(everything_else_is_hidden),
		cmocka_unit_test(a_view_holds_no_trace_of_others),
		cmocka_unit_test(a_namespace_of_an_earlier_boot_is_another),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
