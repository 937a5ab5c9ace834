/* A process's labels while they are put together, before a profile interns them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LABEL_HOST "host.name"
#define LABEL_SERVICE "service.name"
#define LABEL_PID "process.pid"
#define LABEL_PROCESS "process.name" /* the kernel's name for it; first in a folded stack */
#define LABEL_EXECUTABLE "process.executable.name"
#define LABEL_THREAD "thread.name"
#define LABEL_THREAD_ID "thread.id"
#define LABEL_THREAD_STATE "thread.state"

/*
 * Who may see a sample on the socket, recorded when it was taken. Labels with this prefix are
 * stored, and are left out of everything that leaves the daemon.
 */
#define LABEL_PRIVATE_PREFIX "hostprof.owner."
/* The uid, if real, effective and saved are equal and the process is dumpable; else absent. */
#define LABEL_OWNER_UID LABEL_PRIVATE_PREFIX "uid"
/* "INODE:BIRTH:PID" for each PID namespace that sees it, outermost first, joined by commas. */
#define LABEL_OWNER_NAMESPACES LABEL_PRIVATE_PREFIX "namespaces"

#define LABELS_MAX 64

struct labels {
	struct label {
		char *key, *value;
	} items[LABELS_MAX];
	size_t count;
};

/* Copies both. An empty or NULL value removes the key. -E2BIG past LABELS_MAX. */
int labels_set(struct labels *labels, const char *key, const char *value);
/* NULL when the key is absent. */
const char *labels_get(const struct labels *labels, const char *key);
void labels_clear(struct labels *labels);
