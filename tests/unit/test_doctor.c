/* What the doctor concludes from the facts of a host. */
#include "base/array.h"
#include "doctor/host.h"
#include "unit.h"

static void kernels_that_deadlock_are_known_by_their_true_patch_level(void **state)
{
	static const struct {
		const char *release, *version, *signature;
		bool deadlocks;
	} kernels[] = {
		{ "5.18.19", "#1 SMP", "", false },
		{ "5.19.0", "#1 SMP", "", true },
		{ "6.1.35", "#1 SMP", "", true },
		{ "6.1.36", "#1 SMP", "", false },
		{ "6.1.300-x", "#1 SMP", "", false },
		{ "6.2.16-arch1", "#1 SMP", "", true },
		{ "6.3.9", "#1 SMP", "", true },
		{ "6.3.10", "#1 SMP", "", false },
		{ "6.4-rc1", "#1 SMP", "", false },
		{ "6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", "",
		  true },
		{ "6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-2 (2023-07-27)", "",
		  false },
		{ "6.1.21-v8+", "#1 SMP PREEMPT Debian 1:6.1.21-1", "", true },
		{ "6.1.0-rpi7-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.63-1+rpt1", "", false },
		{ "6.1.0-1020-oem", "#20-Ubuntu SMP", "Ubuntu 6.1.0-1020.20-oem 6.1.38", false },
		{ "6.2.0-39-generic", "#40-Ubuntu SMP", "Ubuntu 6.2.0-39.40-generic 6.2.16", true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
		uint64_t kernel = host_kernel_version(kernels[i].release, kernels[i].version,
						      kernels[i].signature);

		if (host_kernel_can_deadlock(kernel) != kernels[i].deadlocks)
			fail_msg("%s is misjudged", kernels[i].release);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kernels_that_deadlock_are_known_by_their_true_patch_level),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
