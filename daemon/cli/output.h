/* Where a command's result goes. It is opened first, so that no work is done in vain. */
#pragma once

#include <jansson.h>

#include "config/settings.h"
#include "format/format.h"

/* Starts as zero. */
struct output {
	const char *path; /* NULL for the standard output */
	const struct format *format;
	int fd;
	bool open, created, written;
};

/* "-" or NULL is the standard output. What a file holds stays until there is something to write. */
int output_open(struct output *output, const char *path, struct problem *problem);
/* The same for -o, with the format that it or --format names. -EINVAL means bad usage. */
int output_open_profile(struct output *output, const struct settings *settings,
			struct problem *problem);
int output_write_profile(struct output *output, const struct profile *profile,
			 const struct format_options *options, struct problem *problem);
/* NULL is written as an empty object. */
int output_write_json(struct output *output, const json_t *json, struct problem *problem);
/* Removes a file that was made but never written. */
void output_close(struct output *output);
