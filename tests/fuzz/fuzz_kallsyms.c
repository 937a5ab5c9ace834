#include <sys/mman.h>

#include "base/file.h"
#include "symbols/kallsyms.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(kallsyms_free) struct kallsyms *symbols = NULL;
	autoclose int fd = memfd_create("kallsyms", MFD_CLOEXEC);
	struct kernel_symbol symbol;

	if (file_write_all(fd, data, size) || lseek(fd, 0, SEEK_SET) || kallsyms_read(fd, &symbols))
		return 0;
	for (uint64_t address = 0; address < 0x4000; address += 0x100) {
		kallsyms_find(symbols, address, &symbol);
		kallsyms_find(symbols, ~address, &symbol);
	}
	return 0;
}
