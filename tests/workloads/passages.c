/* passages SECONDS: spends that long below each of the frames that are hard to unwind through. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

#define DEPTH 900

static double seconds;

#define FOR_A_WHILE(repeats)                                                   \
	for (double end = thread_seconds() + seconds; thread_seconds() < end;) \
		for (int i = 0; i < (repeats); i++)

FRAME void in_handler(int signal)
{
	spin(seconds);
}

FRAME void in_alternate_handler(int signal)
{
	spin(seconds);
}

FRAME void interrupted(void (*handler)(int), int flags)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	raise(SIGUSR1);
}

FRAME void in_vdso(void)
{
	struct timespec now;

	FOR_A_WHILE(2000)
	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

FRAME void in_kernel(void)
{
	FOR_A_WHILE(200)
	syscall(SYS_getppid);
}

/* On arm64 its return address stays in the link register. */
FRAME void in_leaf(void)
{
	for (int i = 0; i < 100000; i++)
		__asm__ volatile("");
}

FRAME void call_leaf(void)
{
	FOR_A_WHILE(1)
	in_leaf();
}

FRAME void at_bottom(void)
{
	spin(seconds);
}

FRAME void descend(int depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		at_bottom();
}

FRAME void *in_thread(void *unused)
{
	spin(seconds);
	return NULL;
}

FRAME int main(int argc, char **argv)
{
	static char alternate[1 << 17];
	pthread_t thread;

	seconds = argc > 1 ? strtod(argv[1], NULL) : 0.3;
	sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = sizeof(alternate) }, NULL);

	call_leaf();
	interrupted(in_handler, 0);
	interrupted(in_alternate_handler, SA_ONSTACK);
	in_vdso();
	in_kernel();
	descend(DEPTH);
	return pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL);
}
