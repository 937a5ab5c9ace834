/* A managed PE file in a process's memory, and the names of its methods. */
#pragma once

#include "runtime/dotnet/metadata.h"

#define PDB_GUID_SIZE 16

struct assembly {
	struct metadata metadata;
	bool has_pdb;
	uint8_t pdb_guid[PDB_GUID_SIZE];
};

/* `mapped` when its sections are at their own offsets, and not where the file has them. */
int assembly_open(struct assembly *assembly, struct memory *memory, uint64_t base, bool mapped);
/* The row of the type that a method's row belongs to, or 0. */
uint32_t assembly_method_type(const struct assembly *assembly, uint32_t method);
/* Adds "Namespace.Type.Method". A state machine's step gets the name of the method behind it. */
int assembly_method_name(const struct assembly *assembly, uint32_t method, struct buffer *out);
