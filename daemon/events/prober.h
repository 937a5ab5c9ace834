/* Keeps uprobes on some functions in each selected process, within a budget of calls. */
#pragma once

#include "base/hashmap.h"
#include "events/source.h"
#include "events/uprobe.h"

#define MAX_PROBED_FUNCTIONS 48

struct probed_function {
	const char *symbol, *program;
	bool probe_return; /* with "on_return", if releases are followed */
	bool is_session;   /* see UPROBE_SESSIONS */
};

/* The head of a source's state. */
struct prober {
	/* A file that lacks the first is left alone. */
	struct probed_function functions[MAX_PROBED_FUNCTIONS];
	size_t function_count;
	/* A path inside the process's root, or the start of a name; or NULL. */
	const char *only_file;
	struct hashmap files, processes;
	size_t descriptor_count, attached_files;
	int last_error;
	uint64_t calls, allowance, checked_ns;
	bool over_budget;
};

/* Opens the source's sampler, which the caller may then adjust and must load. */
int prober_open(struct source *source, struct sampler_options *options, struct problem *problem);
/* Probes the selected processes; a held one in its program and in the files that match `likely`. */
int prober_start(struct source *source, const char *const *likely, struct problem *problem);
void prober_tend(struct source *source);
void prober_stop(struct source *source);
/* Adds a plain probe, for "on_return", on the instruction after the call at this code point. */
void prober_probe_return(struct source *source, pid_t pid, uint64_t caller);
