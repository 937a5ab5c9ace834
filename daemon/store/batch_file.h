/* One batch on the disk: its name, its header and its checksum. See docs/store.md. */
#pragma once

#include "store/store.h"

#define BATCH_SUFFIX ".batch"
#define CORRUPT_SUFFIX ".corrupt"
#define BATCH_NAME_SIZE 64
/* Before compression. */
#define BATCH_MAX_BYTES (64UL << 20)

/* What a file's name says, so that a query opens only the files that it needs. */
struct batch_name {
	uint64_t number;
	uint32_t start_s, end_s; /* rounded outwards */
};

struct batch_name batch_name_of(const struct batch_info *info);
void batch_name_format(const struct batch_name *name, const char *suffix, char to[BATCH_NAME_SIZE]);
/* For qsort(), by number, of anything that starts with a name. */
int batch_name_compare(const void *left, const void *right);

typedef int batch_lister(void *context, const struct batch_name *name, bool set_aside);

/* Calls `list` for each batch in the directory, in no order, until one call fails. */
int batch_list(int directory, batch_lister *list, void *context);

/* Adds a file's bytes to `out`. */
int batch_file_pack(const struct batch_info *info, const void *data, size_t size,
		    struct buffer *out);
/*
 * Adds the content to `out`; with NULL it only checks. -EBADMSG when the file is damaged;
 * -EPROTONOSUPPORT when a later version wrote it.
 */
int batch_file_unpack(const void *file, size_t size, struct batch_info *info, struct buffer *out);
int batch_file_read(int directory, const struct batch_name *name, struct batch_info *info,
		    struct buffer *out);
