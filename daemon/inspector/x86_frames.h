/* Unwind rules worked out from the instructions of compiled C, for musl, which ships no CFI. */
#pragma once

#include "inspector/extent.h"
#include "inspector/rows.h"

/* `code` is the whole text section, which starts at `address`. */
void x86_frames_infer(const struct extent *code, uint64_t address, struct row_writer *writer);
