/* pprof's profile.proto. */
#pragma once

#include "format/format.h"
#include "format/sample_type.h"
#include "format/tables.h"

struct pprof_layout {
	sample_type_namer *name_type;
	bool every_event; /* also those that no sample of the range has, so that files merge */
	bool snapshot;    /* states no duration */
	bool thread_labels_only; /* the process labels travel beside the profile */
};

/* Adds some of a profile's samples as an uncompressed message. Each event has its own columns. */
int pprof_encode(const struct profile *profile, struct sample_range range,
		 const struct pprof_layout *layout, struct buffer *out);
/* A whole file, in gzip. */
format_writer pprof_write;
/* Reads an uncompressed message. -EBADMSG when it is not one. */
int pprof_read(const void *data, size_t size, struct profile **out, struct problem *problem);
