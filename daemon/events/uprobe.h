/* Attaches a program to places in a file, for one process. */
#pragma once

#include <bpf/libbpf.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"

/* How a program is attached. A kernel that has one way has those before it. */
enum uprobe_way {
	UPROBE_EVENTS, /* a perf event for each place */
	/* Many places in one link (6.6), filtered by process (6.10); far quicker to remove. */
	UPROBE_LINKS,
	/* Links whose program says at each entry whether it wants that call's return (6.13). */
	UPROBE_SESSIONS,
};

struct uprobe_request {
	const struct bpf_program *program;
	int path_fd;
	pid_t pid;
	const uint64_t *offsets;
	size_t count;
	bool on_return;
};

enum uprobe_way uprobe_best_way(void);
/* Before loading: a program is made for one way. */
void uprobe_prepare(struct bpf_program *program, enum uprobe_way way);
/* Adds to `descriptors` the ints that keep the probes in place. */
int uprobe_attach(const struct uprobe_request *request, struct buffer *descriptors);
/* Closes them all, side by side, since the kernel waits for a grace period at each. */
void uprobe_detach(struct buffer *descriptors);
/* The same without waiting, for the probes of processes that have ended. */
void uprobe_discard(struct buffer *descriptors);
