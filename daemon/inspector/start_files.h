/*
 * Rules for the routines that the compiler's start files add to every file, without CFI. They run
 * once, but they are the first code that a file runs, so a short-lived process spends real time in
 * their page faults.
 */
#pragma once

#include "inspector/elf_file.h"
#include "inspector/rows.h"

void start_files_rows(const struct elf_file *file, struct row_writer *writer);
