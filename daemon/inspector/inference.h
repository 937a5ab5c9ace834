/* Unwind rules worked out from the instructions of compiled C, for musl and arm64's vDSO. */
#pragma once

#include "inspector/extent.h"
#include "inspector/rows.h"

/* `code` is the whole text section, which starts at `address`. */
void infer_rows(const struct extent *code, uint64_t address, struct row_writer *writer);
