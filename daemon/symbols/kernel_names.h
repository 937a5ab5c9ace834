/* Names of kernel addresses: from the kernel itself where BPF can ask it, else from its list. */
#pragma once

#include "capture/kernel_tables.h"
#include "symbols/kallsyms.h"

/* Set `tables`; the rest starts as zero. */
struct kernel_names {
	struct kernel_tables *tables;
	enum {
		KERNEL_NAMES_UNTRIED,
		KERNEL_NAMES_ASKED,
		KERNEL_NAMES_LISTED
	} way;
	struct kallsyms *list;
	uint64_t read_ns, pause_ns;
};

bool kernel_names_find(struct kernel_names *names, uint64_t address, struct kernel_symbol *symbol);
void kernel_names_clear(struct kernel_names *names);
