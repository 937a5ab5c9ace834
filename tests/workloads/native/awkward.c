/* awkward HOW SECONDS: frames whose unwind rules are out of the ordinary. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "../spin.h"

static double seconds;

FRAME void leaf(void)
{
	spin(seconds);
}

FRAME __attribute__((noreturn)) void never_returns(void)
{
	leaf();
	_exit(0);
}

/* Its return address is the first byte after it. */
FRAME void ends_in_call(void)
{
	never_returns();
}

/* Realigning a frame of varying size makes GCC describe it with expressions. */
FRAME void realigned(int size)
{
	char aligned[128] __attribute__((aligned(128)));

	__asm__ volatile("" : : "r"(aligned), "r"(alloca(size)) : "memory");
	leaf();
}

FRAME void large_frame(void)
{
	char bytes[300000];

	__asm__ volatile("" : : "r"(bytes) : "memory");
	leaf();
}

FRAME void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		leaf();
}

FRAME void handler(int number)
{
	leaf();
}

FRAME void *thread(void *unused)
{
	leaf();
	return NULL;
}

#ifdef __GLIBC__
FRAME void coroutine(void)
{
	leaf();
}

static int run_coroutine(void)
{
	static char stack[1 << 16];
	static ucontext_t caller, callee;

	getcontext(&callee);
	callee.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	callee.uc_link = &caller;
	makecontext(&callee, coroutine, 0);
	return swapcontext(&caller, &callee);
}
#endif

FRAME int main(int argc, char **argv)
{
	const char *how = argv[1];
	pthread_t id;

	seconds = strtod(argv[2], NULL);
	if (!strcmp(how, "ends_in_call"))
		ends_in_call();
	else if (!strcmp(how, "realigned"))
		realigned(argc * 100);
	else if (!strcmp(how, "large_frame"))
		large_frame();
	else if (!strcmp(how, "handler"))
		return signal(SIGUSR1, handler) == SIG_ERR || raise(SIGUSR1);
	else if (!strcmp(how, "thread"))
		return pthread_create(&id, NULL, thread, NULL) || pthread_join(id, NULL);
#ifdef __GLIBC__
	else if (!strcmp(how, "coroutine"))
		return run_coroutine();
#endif
	else
		recurse((int)strtol(how, NULL, 10));
	return 0;
}
