/* The kernel's list of symbols. */
#include "fuzz.h"
#include "symbols/kallsyms.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(kallsyms_free) struct kallsyms *symbols = NULL;
	autoclose int fd = file_of(data, size);
	struct kernel_symbol symbol;

	if (kallsyms_read(fd, &symbols) < 0)
		return 0;
	for (uint64_t address = 0; address < 0x4000; address += 0x100) {
		kallsyms_find(symbols, address, &symbol);
		kallsyms_find(symbols, ~address, &symbol);
	}
	return 0;
}
