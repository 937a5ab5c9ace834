/*
 * The files that processes run. A file is published to BPF only while it is open, so its first
 * sample after a pause is cold, and that opens it again. What is known of it outlasts the pause.
 */
#pragma once

#include "binary/client.h"
#include "capture/kernel_tables.h"
#include "record.h"

enum binary_state {
	BINARY_NEW, /* not inspected yet */
	BINARY_READY,
	BINARY_FOREIGN,    /* not ELF for this architecture */
	BINARY_UNREADABLE, /* it could not be opened, or it killed or hung the inspector */
};

struct binary {
	struct file_key key;
	uint32_t id;
	enum binary_state state;
	int error;            /* of the last failure */
	int path_fd, root_fd; /* O_PATH; -1 while it is closed */
	pid_t bringer;        /* the process through which they were opened, or 0 */
	bool published;
	bool due_to_close; /* as the last sweep found */
	unsigned open_failures, retries;
	uint32_t generation; /* of the inspector that holds it, or 0 */
	uint64_t opened_ns, used_ns, given_up_ns;
	struct image_info info;
	enum runtime_kind runtime;
	char *path; /* inside its process's root, or only its name */
};

struct binaries_counters {
	uint64_t known, open, evicted, unreadable, not_opened;
};

struct binaries;

int binaries_new(struct kernel_tables *tables, struct guard *guard, struct client *client,
		 struct binaries **out);
void binaries_free(struct binaries *binaries);
/* Where the host keeps a program, for when its process ends before it can be opened. */
void binaries_expect(struct binaries *binaries, const char *path);

struct binary *binaries_find(const struct binaries *binaries, uint32_t id);
/* Keeps a file that samples refer to from being closed. */
void binaries_note_use(struct binaries *binaries, uint32_t id, uint64_t now_ns);
/*
 * The file of a mapping, opened through the first of the two threads that still lives, if it needs
 * to be. Never asks the inspector. Fills in an empty key. NULL when nothing is known of the file.
 */
struct binary *binaries_open(struct binaries *binaries, const pid_t threads[2],
			     struct listed_mapping *mapping);
/* The same for a file, inside the process's root, that it need not have mapped. */
struct binary *binaries_open_path(struct binaries *binaries, pid_t pid, const char *path);
/* Loads the first pages of a file of the host's, so that a burst of samples does not begin cold. */
void binaries_preload(struct binaries *binaries, const char *path);
/* Inspects it, if it is new, and publishes it. */
void binaries_prepare(struct binaries *binaries, struct binary *binary);
/* Asks about an open file, with the question's subject and descriptors filled in. */
int binaries_ask(struct binaries *binaries, struct binary *binary, enum message_type type,
		 const void *payload, size_t size, struct reader *answer);
/* Makes sure that the inspector holds it. */
int binaries_hand_over(struct binaries *binaries, struct binary *binary);
/* Loads the page if it has to. NULL when the file is closed. */
const struct unwind_rule *binaries_find_rule(struct binaries *binaries, uint64_t point);
const char *binary_name(const struct binary *binary);

/* Makes the inspector look again for the debug files that were being downloaded. */
void binaries_reopen_awaiting(struct binaries *binaries);

/* Whether so many are open that a sweep should come early. */
bool binaries_crowded(const struct binaries *binaries);
/* A sweep's first half. Samples that refer to the withdrawn files may still be on their way. */
size_t binaries_withdraw(struct binaries *binaries, uint64_t unused_since_ns);
/* Its second half, once those are named. True when numbers are about to be reused. */
bool binaries_close_withdrawn(struct binaries *binaries);
const struct binaries_counters *binaries_counters(const struct binaries *binaries);
