/* The records of .eh_frame and .debug_frame: a CIE holds what several functions' FDEs share. */
#pragma once

#include "inspector/extent.h"

struct cfi_section {
	struct extent bytes;
	uint64_t address;
	bool is_debug_frame;
};

struct cie {
	uint64_t position;
	uint64_t code_alignment, return_column;
	int64_t data_alignment;
	uint64_t program_start, program_end;
	uint8_t address_encoding;
	bool has_augmentation_data, is_signal_frame;
};

struct fde {
	struct cie cie;
	uint64_t start, end; /* addresses */
	uint64_t program_start, program_end;
};

struct cfi_cursor {
	const struct cfi_section *section;
	struct stream fdes, cies;
	struct cie last_cie;
};

void cfi_cursor_start(struct cfi_cursor *cursor, const struct cfi_section *section);
/*
 * Reads the record at a position. False when it is no usable FDE. `next` gets the position of the
 * following record, or UINT64_MAX at the end.
 */
bool cfi_read_fde(struct cfi_cursor *cursor, uint64_t position, struct fde *fde, uint64_t *next);
/* A value in one of the DW_EH_PE encodings; `place` is the address at which it is stored. */
uint64_t cfi_read_pointer(struct reader *reader, uint8_t encoding, uint64_t place);
