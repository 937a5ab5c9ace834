/* One running .NET runtime (CoreCLR). */
#pragma once

#include "base/hashmap.h"
#include "inspector/extent.h"
#include "runtime/dotnet/assembly.h"
#include "runtime/dotnet_layout.h"
#include "runtime/runtime.h"

struct clr {
	struct memory *memory;
	const struct finder *finder;
	unsigned version;
	char release[32];
	struct dotnet_layout layout;
	/* Offsets that are found by trial, at the first precompiled frame; 0 until then. */
	uint16_t module_precompiled, precompiled_methods;
	struct hashmap modules; /* by the address of the runtime's Module */
	/* The PDB that was last used. Only one is held open. */
	struct {
		struct file_view view;
		struct extent bytes; /* empty when none is open */
		uint8_t guid[PDB_GUID_SIZE];
		struct memory memory;
		struct metadata metadata;
	} pdb;
};

extern const struct runtime dotnet_runtime;

static inline __u64 clr_read_word(void *memory, __u64 address)
{
	return memory_u64(memory, address);
}

/* layout.c: `descriptor` is the address of the runtime's own description, or 0 before .NET 9. */
int clr_read_layout(struct clr *clr, uint64_t descriptor, struct problem *problem);

/* frames.c */
void clr_name_frame(struct clr *clr, const struct managed_frame *frame, struct frame_names *names);
/* Frees what naming has gathered. */
void clr_forget(struct clr *clr);
