#pragma once

#include <pthread.h>

/* Starts a named thread that takes no signal, so that all of them reach the main thread. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *context);
