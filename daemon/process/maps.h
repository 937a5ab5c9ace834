/* The lines of /proc/PID/maps. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct maps_line {
	uint64_t start, end, offset;
	uint64_t inode;
	uint32_t device; /* in the kernel's own encoding, as in a file key */
	bool executable, shared;
	const char *path; /* without " (deleted)"; "" when anonymous */
};

/* Reads the line at `*text`, which it cuts into pieces, and moves on. False at the end. */
bool maps_next(char **text, struct maps_line *line);
/* Removes the mark that the kernel puts after a deleted file's path. */
void maps_trim_deleted(char *path);
