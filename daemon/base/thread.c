#include "base/thread.h"

#include <signal.h>
#include <sys/resource.h>

#define PROMPT_NICENESS (-5)

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *context)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int error = pthread_create(thread, NULL, run, context);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!error)
		pthread_setname_np(*thread, name);
	return -error;
}

void thread_make_prompt(pid_t thread)
{
	if (getpriority(PRIO_PROCESS, thread) == 0)
		setpriority(PRIO_PROCESS, thread, PROMPT_NICENESS);
}
