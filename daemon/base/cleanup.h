/* Scope clean-up with explicit transfer of ownership. */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Lets `AUTO(destructor) type *name` call `destructor(name)` when the scope ends. */
#define DEFINE_CLEANUP(type, destructor)                        \
	static inline void destructor##_at_exit(type **pointer) \
	{                                                       \
		if (*pointer)                                   \
			destructor(*pointer);                   \
	}
#define AUTO(destructor) __attribute__((cleanup(destructor##_at_exit)))

/* For a struct held by value: `AUTO_CLEAR(buffer_clear) struct buffer name = {}`. */
#define AUTO_CLEAR(clear) __attribute__((cleanup(clear)))

static inline void free_at_exit(void *pointer)
{
	free(*(void **)pointer);
}

/* Closes a descriptor, if there is one, and keeps errno. */
static inline void close_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

DEFINE_CLEANUP(FILE, fclose)

#define autofree __attribute__((cleanup(free_at_exit)))
#define autoclose __attribute__((cleanup(close_fd)))
#define autofclose AUTO(fclose)

#define TAKE(variable, nothing)                           \
	({                                                \
		__typeof__(variable) taken_ = (variable); \
		(variable) = (nothing);                   \
		taken_;                                   \
	})
#define TAKE_PTR(pointer) TAKE(pointer, NULL)
#define TAKE_FD(fd) TAKE(fd, -1)
