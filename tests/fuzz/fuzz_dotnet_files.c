/* The input is an assembly, or a portable PDB. */
#include "base/array.h"
#include "base/cleanup.h"
#include "base/reader.h"
#include "fuzz.h"
#include "runtime/dotnet/pdb.h"

#define METHODS 8

/* Like a mapped file, it is followed by zeroes. */
static int read_file(void *context, uint64_t address, void *to, size_t size)
{
	struct reader file = *(const struct reader *)context;

	reader_seek(&file, address);
	memset(to, 0, size);
	reader_copy(&file, to, MIN(size, reader_left(&file)));
	return file.failed ? -EFAULT : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};
	struct reader file = reader_of(data, size);
	struct memory memory = { read_file, &file, MEMORY_READ_BUDGET };
	const uint8_t guid[PDB_GUID_SIZE] = {};
	struct assembly assembly;
	struct metadata pdb;

	for (int mapped = 0; mapped < 2; mapped++) {
		if (assembly_open(&assembly, &memory, 0, mapped) < 0)
			continue;
		for (uint32_t method = 0; method < METHODS; method++) {
			buffer_truncate(&text, 0);
			assembly_method_name(&assembly, method, &text);
		}
	}
	if (pdb_open(&pdb, &memory, guid) == -EBADMSG)
		return 0;
	for (uint32_t method = 0; method < METHODS; method++) {
		buffer_truncate(&text, 0);
		pdb_find_line(&pdb, method, 8 * method, &text);
	}
	return 0;
}
