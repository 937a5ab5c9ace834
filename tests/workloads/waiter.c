/* waiter: one thread naps 500 times, one sleeps for 3 s, one spins. Prints what each measured. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "spin.h"

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

FRAME void nap_often(void)
{
	for (int i = 0; i < 500; i++)
		usleep(2000);
}

FRAME void sleep_long(void)
{
	sleep(3);
}

FRAME void work(void)
{
	spin(1);
}

struct job {
	const char *name;
	void (*run)(void);
	pthread_t thread;
};

FRAME void *timed(void *context)
{
	const struct job *job = context;
	double start = now();

	job->run();
	printf("%s %f %f\n", job->name, now() - start, thread_seconds());
	return NULL;
}

int main(void)
{
	struct job jobs[] = { { "nap_often", nap_often },
			      { "sleep_long", sleep_long },
			      { "work", work } };

	for (int i = 0; i < 3; i++)
		pthread_create(&jobs[i].thread, NULL, timed, &jobs[i]);
	for (int i = 0; i < 3; i++)
		pthread_join(jobs[i].thread, NULL);
	return 0;
}
