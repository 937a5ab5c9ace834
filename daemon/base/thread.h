#pragma once

#include <pthread.h>

#include "base/cleanup.h"

/* Starts a named thread that takes no signal, so that all of them reach the main thread. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *context);

DEFINE_CLEANUP(pthread_mutex_t, pthread_mutex_unlock)

/* Holds the mutex until the scope ends. */
#define LOCK_SCOPE(mutex)                                                                 \
	__attribute__((unused)) AUTO(pthread_mutex_unlock) pthread_mutex_t *scope_lock_ = \
		(pthread_mutex_lock(mutex), (mutex))

/*
 * Puts a thread (0 for the caller) a little ahead of ordinary work, where that is allowed. On a
 * busy host, a short process would otherwise end before its files are opened and its frames named.
 */
void thread_make_prompt(pid_t thread);
