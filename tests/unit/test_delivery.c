/* When a backend is sent its batches. Times are bracketed by the clock, so no speed is assumed. */
#include <spawn.h>
#include <sys/wait.h>

#include "base/units.h"
#include "export/delivery.h"
#include "scratch.h"

#define AS_ANOTHER_HOST "--host"
#define HOSTS 40
#define FAILED_ASSERTION 255 /* how cmocka exits outside a test */

struct sender {
	struct store *store;
	struct delivery *delivery;
};

static void sender_clear(struct sender *sender)
{
	delivery_free(sender->delivery);
	store_close(sender->store);
}

/* The batch is no profile, so its turn passes it with no request. */
static struct sender sender_with_a_batch(const char *directory, uint64_t interval_ns)
{
	struct backend_settings settings = { .type = strdup("otlp"),
					     .url = strdup("unix:///none") };
	struct sender sender = {};

	assert_int_equal(store_open(directory, &(struct store_limits){}, &sender.store, NULL), 0);
	assert_int_equal(delivery_new(sender.store, NULL, "b", &sender.delivery), 0);
	delivery_configure(sender.delivery, &settings, interval_ns);
	assert_true(delivery_advance(sender.delivery) == NEVER);
	assert_int_equal(store_append(sender.store, realtime_ns(), SECOND_NS, "", 0, NULL), 0);
	return sender;
}

/* The wait before this process sends a new batch lies within these. */
struct wait {
	int64_t least_ns, most_ns;
};

static struct wait wait_of(const char *directory, uint64_t interval_ns)
{
	AUTO_CLEAR(sender_clear) struct sender sender = sender_with_a_batch(directory, interval_ns);
	uint64_t before_ns = monotonic_ns(), due_ns = delivery_advance(sender.delivery);

	return (struct wait){ (int64_t)(due_ns - monotonic_ns()), (int64_t)(due_ns - before_ns) };
}

static void a_host_keeps_its_place_in_the_interval(void **state)
{
	struct wait first = wait_of(*state, 10 * SECOND_NS);
	char other[256];

	snprintf(other, sizeof(other), "%s/other", (char *)*state);

	struct wait second = wait_of(other, 10 * SECOND_NS);

	assert_true(first.least_ns <= second.most_ns && second.least_ns <= first.most_ns);
	assert_true(first.least_ns <= (int64_t)(9 * SECOND_NS));
}

static void a_long_interval_waits_a_minute_at_most(void **state)
{
	assert_true(wait_of(*state, HOUR_NS).least_ns <= (int64_t)MINUTE_NS);
}

/* The place is drawn when a program starts. Gives the wait in whole seconds. */
static int wait_of_another_host(const char *directory, int number)
{
	char store[256];
	char *arguments[] = { "test_delivery", AS_ANOTHER_HOST, store, NULL };
	int status;
	pid_t pid;

	snprintf(store, sizeof(store), "%s/%d", directory, number);
	assert_int_equal(posix_spawn(&pid, "/proc/self/exe", NULL, NULL, arguments, environ), 0);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFEXITED(status) && WEXITSTATUS(status) != FAILED_ASSERTION);
	return WEXITSTATUS(status);
}

/* By chance, all would miss one half of the minute twice in a million million runs. */
static void hosts_take_different_places(void **state)
{
	bool early = false, late = false;

	for (int i = 0; i < HOSTS && !(early && late); i++) {
		int seconds = wait_of_another_host(*state, i);

		early |= seconds < 30;
		late |= seconds >= 30;
	}
	assert_true(early && late);
}

static void at_the_exit_nothing_waits(void **state)
{
	AUTO_CLEAR(sender_clear) struct sender sender = sender_with_a_batch(*state, HOUR_NS);

	delivery_hurry(sender.delivery);
	delivery_advance(sender.delivery);
	assert_true(delivery_is_done(sender.delivery));
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_host_keeps_its_place_in_the_interval),
		scratch_test(a_long_interval_waits_a_minute_at_most),
		scratch_test(hosts_take_different_places),
		scratch_test(at_the_exit_nothing_waits),
	};

	if (count == 3 && strcmp(arguments[1], AS_ANOTHER_HOST) == 0)
		_exit((int)(wait_of(arguments[2], HOUR_NS).most_ns / SECOND_NS));
	return cmocka_run_group_tests(tests, NULL, NULL);
}
