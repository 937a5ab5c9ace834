/* What the core has the opener do: whatever can wait for a workload, or for its file server. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "record.h"

#define MAX_FETCHED_OFFSETS 64
#define LARGEST_ERRAND_REPLY (17 * 1024 * 1024U)
/* An answer's status when a descriptor comes with it. */
#define ERRAND_GAVE_FD 1

/* A file is an O_PATH descriptor, since closing one cannot wait. To be read it goes in a parcel. */
enum errand_kind {
	/* With a process_request: */
	ERRAND_READ_MAPS,
	ERRAND_OPEN_MEMORY,
	ERRAND_READ_MEMORY, /* through its descriptor of memory, if one is sent */
	/* With a path_request and a root: */
	ERRAND_PACK_PATH, /* gives a parcel */
	/* With a mapping_request; each gives a file, and replies with its path: */
	ERRAND_FIND_MAPPED,
	ERRAND_FIND_BY_NAME,
	ERRAND_FIND_BY_PATH,
	/* With a file: */
	ERRAND_COMPARE_WITH_MEMORY, /* and a mapping_request */
	ERRAND_PACK_FILE,           /* gives a parcel */
	ERRAND_FETCH_CODE,    /* and a fetch_request; brings those bytes into the page cache */
	ERRAND_DESCRIBE_FILE, /* replies with a file_key, from fstat() */
	ERRAND_MAP_FILE,
	/*
	 * With the probe and its slot, for the file just mapped; replies with the address. It is an
	 * errand of its own, which never waits, so that a stuck opener holds no BPF program.
	 */
	ERRAND_PROBE_FILE,
	ERRAND_KIND_COUNT,
};

struct process_request {
	pid_t thread;
	uint64_t address, size;
};

struct file_conditions {
	bool must_be_binary; /* ELF, PE or a portable PDB */
	/* If set, the file is refused unless this user or root owns it and it is no older. */
	bool check_origin;
	uid_t owner;
	uint64_t not_before_ns; /* real time */
};

struct path_request {
	struct file_conditions conditions;
	char path[PATH_MAX];
};

struct mapping_request {
	pid_t thread;
	struct listed_mapping mapping;
	char place[PATH_MAX]; /* by name: directories, joined by NULs; by path: the path */
};

struct fetch_request {
	size_t count;
	uint64_t offsets[MAX_FETCHED_OFFSETS];
};

union errand_request {
	struct process_request process;
	struct path_request path;
	struct mapping_request mapping;
	struct fetch_request fetch;
	uint32_t probe_slot;
};
