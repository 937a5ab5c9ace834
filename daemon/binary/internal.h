/* The inside of the set of files, for binaries.c and sweep.c. */
#pragma once

#include "base/hashmap.h"
#include "binary/binaries.h"

#define MAX_KNOWN_FILES 8192
#define LAST_FILE_ID ((1U << FILE_ID_BITS) - 1)

struct binaries {
	struct kernel_tables *tables;
	struct guard *guard;
	struct client *client;
	struct hashmap by_key, by_id;
	uint32_t last_id;
	size_t open_limit;
	struct buffer directories; /* that programs were found in, each with its NUL */
	struct binaries_counters counters;
};

void binaries_close(struct binaries *binaries, struct binary *binary);
/* Closes and frees it. */
void binaries_remove(struct binaries *binaries, struct binary *binary);
