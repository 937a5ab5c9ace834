/* Profiles to bytes and back. No format ever holds a private label. */
#pragma once

#include "base/buffer.h"
#include "base/problem.h"
#include "profile/profile.h"

/* All of it is optional. */
struct format_options {
	const struct profile *base; /* show the difference from this one */
	const char *title;
	const char *empty_reason; /* what a summary says when there is no sample */
	/*
	 * Folded stacks repeat every name, so they can be thousands of times their profile's size.
	 * Past this many bytes, if it is not 0, they give -EFBIG.
	 */
	size_t max_folded_bytes;
};

typedef int format_writer(const struct profile *profile, const struct format_options *options,
			  struct buffer *out);

struct format {
	const char *name;
	const char *endings[3]; /* the usual one first */
	const char *media_type;
	bool binary;     /* not for a terminal */
	bool one_event;  /* has no place for a second event */
	bool takes_base; /* the writer compares by itself; any other gets the difference */
	const char *const *labels; /* the only ones that it shows, up to a NULL; NULL for all */
	format_writer *write;
};

#define FORMAT_TEXT "text"

/* Both give NULL for an unknown format. */
const struct format *format_by_name(const char *name);
const struct format *format_by_path(const char *path);
/* The rows of the table in turn, then NULL. */
const struct format *format_at(size_t index);
/* Adds "pprof (.pb.gz, .pprof), otlp (.otlp), ...", for help and for errors. */
void format_list(struct buffer *out);

/* Adds to `out`. `options` may be NULL. -EINVAL: the format cannot hold so many events. */
int format_write(const struct format *format, const struct profile *profile,
		 const struct format_options *options, struct buffer *out, struct problem *problem);

/*
 * Reads pprof, plain or in gzip, or folded stacks, telling them apart by content. Folded stacks do
 * not say what they count: they become `event`, or cpu samples when that is NULL.
 */
int format_read(const void *data, size_t size, const char *event, struct profile **out,
		struct problem *problem);
/* The same for a file, or for "-", the standard input. The problem names it. */
int format_read_file(const char *path, const char *event, struct profile **out,
		     struct problem *problem);
