/* ECMA-335 metadata, as assemblies and portable PDBs hold it. It is read in place, on demand. */
#pragma once

#include "base/buffer.h"
#include "runtime/memory.h"

enum metadata_table {
	TABLE_TYPE = 0x02,
	TABLE_METHOD = 0x06,
	TABLE_NESTED_TYPE = 0x29,
	TABLE_DOCUMENT = 0x30,
	TABLE_METHOD_DEBUG = 0x31,
	TABLE_COUNT = 64,
};

struct metadata_stream {
	uint64_t address;
	uint32_t size;
};

struct metadata {
	struct memory *memory;
	struct metadata_stream strings, blobs, pdb;
	uint8_t wide_heaps;
	uint32_t rows[TABLE_COUNT];
	uint8_t row_sizes[TABLE_COUNT];
	uint64_t tables[TABLE_COUNT];
};

/* `root` is the address of the signature "BSJB". Gives 0 or -EBADMSG. */
int metadata_open(struct metadata *metadata, struct memory *memory, uint64_t root);
/* Rows count from 1 and columns from 0. A row that does not exist gives 0. */
uint32_t metadata_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row,
		       unsigned column);
/* The last row whose cell in a sorted column is at most `value`, or 0. */
uint32_t metadata_search(const struct metadata *metadata, enum metadata_table table,
			 unsigned column, uint32_t value);
/* These add to `out`, and give 0 or a negative errno. */
int metadata_string(const struct metadata *metadata, uint32_t index, struct buffer *out);
int metadata_blob(const struct metadata *metadata, uint32_t index, struct buffer *out);

struct reader;
/* The compressed integers of blobs. */
uint32_t metadata_read_unsigned(struct reader *reader);
int32_t metadata_read_signed(struct reader *reader);
