/*
 * A socket in which descriptors wait to be taken. close() on a FUSE file waits for its server, and
 * no signal ends that wait, not even at a process's exit. Whoever holds only a parcel never makes
 * that call.
 */
#pragma once

#include <stddef.h>

/* Gives the parcel, or a negative errno. The caller keeps its own descriptors. */
int parcel_new(const int *fds, size_t count);
/* The next descriptor; -ENODATA when none is left, and -ENOTSOCK when this is no parcel. */
int parcel_take(int parcel);
