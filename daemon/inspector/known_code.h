/* Rules for the start-up, thread and signal code of C libraries, whose CFI is missing or wrong. */
#pragma once

#include "inspector/cfi_table.h"

/* These two override any CFI. The patterns are only in files for which known_code_may_be_in(). */
void known_code_patterns(const struct elf_file *file, struct row_writer *writer);
void known_code_entry(const struct elf_file *file, struct cfi_table *eh_frame,
		      struct row_writer *writer);
/* Fills the gaps in it from the instructions, in musl and the vDSO. */
void known_code_infer(const struct elf_file *file, struct row_writer *writer);
/* Whether code starts here that is returned to without having made a call. */
bool known_code_is_trampoline(const struct elf_file *file, uint64_t address);
/* Whether the file is of a kind that holds trampolines. */
bool known_code_may_be_in(const struct elf_file *file);
