/* Names of kernel functions, modules and BPF programs included. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"

struct kallsyms;

struct kernel_symbol {
	char name[512];
	char module[64]; /* empty for the kernel proper */
};

/* Reads text like /proc/kallsyms's. -EPERM when every address is hidden. */
int kallsyms_read(int fd, struct kallsyms **out);
void kallsyms_free(struct kallsyms *symbols);
DEFINE_CLEANUP(struct kallsyms, kallsyms_free)
/* False when the address lies in no function that was there at the time of reading. */
bool kallsyms_find(const struct kallsyms *symbols, uint64_t address, struct kernel_symbol *symbol);
size_t kallsyms_memory(const struct kallsyms *symbols);
