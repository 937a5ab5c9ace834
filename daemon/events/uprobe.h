/* Attaches a program to places in a file, for one process. */
#pragma once

#include <bpf/libbpf.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"

struct uprobe_request {
	const struct bpf_program *program;
	int path_fd;
	pid_t pid;
	const uint64_t *offsets;
	size_t count;
	bool on_return;
};

/*
 * Whether the kernel takes many places in one link (6.6) and filters them by process rather than by
 * thread (6.10). Such links are also far quicker to remove.
 */
bool uprobe_has_links(void);
/* Before loading: a program is made for one way of attaching or the other. */
void uprobe_prepare(struct bpf_program *program, bool links);
/* Adds to `descriptors` the ints that keep the probes in place. */
int uprobe_attach(const struct uprobe_request *request, bool links, struct buffer *descriptors);
/* Closes them all, side by side, since the kernel waits for a grace period at each. */
void uprobe_detach(struct buffer *descriptors);
/* The same without waiting, for the probes of processes that have ended. */
void uprobe_discard(struct buffer *descriptors);
