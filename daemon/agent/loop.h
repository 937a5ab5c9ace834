/* The daemon's event loop: signals, the interval and the service manager. */
#pragma once

#include "agent/daemon.h"

/* Call before any thread starts. A signal then waits for loop_run(). */
void loop_block_signals(void);
/* Until SIGTERM or SIGINT, after which it finishes the daemon. */
int loop_run(struct daemon *daemon, struct problem *problem);
