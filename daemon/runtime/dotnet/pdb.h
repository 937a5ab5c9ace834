/* A portable PDB: from a place in a method's IL to a file and line. */
#pragma once

#include "runtime/dotnet/assembly.h"

/* -ESTALE when the PDB at address 0 of `memory` is of another build than the assembly. */
int pdb_open(struct metadata *pdb, struct memory *memory, const uint8_t guid[PDB_GUID_SIZE]);
/* Adds the path to `file` and gives the line, or gives 0. */
uint32_t pdb_find_line(const struct metadata *pdb, uint32_t method, uint32_t il_offset,
		       struct buffer *file);
