/* Runs an FDE's instructions, following only the registers that a stack walk needs. */
#pragma once

#include "inspector/cfi_entry.h"
#include "inspector/rows.h"

void cfi_run_program(struct cfi_cursor *cursor, const struct fde *fde, struct row_writer *writer);
