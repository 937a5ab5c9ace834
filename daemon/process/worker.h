/* A child that runs this program again, for one job, and talks to its parent over a socket. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A worker's only argument, at which main() hands over. */
#define INSPECTOR_COMMAND "internal-inspector"
#define OPENER_COMMAND "internal-opener"
#define DOWNLOADER_COMMAND "internal-downloader"

#define WORKER_SOCKET_FD 3
#define MAX_WORKER_VARIABLES 32

struct worker {
	pid_t pid; /* 0 while there is none */
	int socket;
	int lifeline; /* the worker is killed when this closes, as it does with the parent */
};

#define NO_WORKER ((struct worker){ 0, -1, -1 })

struct worker_options {
	const char *command;
	int socket_type;
	/* One that a file server holds would keep a pipe open, and its reader waiting. */
	bool keeps_stderr;
	/* Ends with NULL, or is NULL. The parent's own environment may hold credentials. */
	char *const *variables;
};

int worker_start(const struct worker_options *options, struct worker *worker);
/* The child's first call. */
void worker_begin(const char *name);

/* Gives its PID, which is still to be reaped. */
pid_t worker_kill(struct worker *worker);
/* 0 for a PID of 0. */
uint64_t worker_cpu_ns(pid_t pid);
/* Whether it has ended, after which the PID may be another's. */
bool worker_reap(pid_t pid);
/* Removes those that have ended, and gives how many are left. */
size_t workers_reap(pid_t *pids, size_t count);
/* Waits a moment for killed ones, and warns of those that the kernel still holds. */
void workers_await(pid_t *pids, size_t count);
