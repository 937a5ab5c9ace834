/* The input as a perf map and as a jitdump file, each arriving in two pieces. */
#include <sys/mman.h>

#include "base/file.h"
#include "inspector/jit_map.h"

static void read_as(enum jit_map_format format, const uint8_t *data, size_t size)
{
	AUTO_CLEAR(frame_names_clear) struct frame_names names = {};
	AUTO(jit_map_free) struct jit_map *map = NULL;
	int fd = memfd_create("map", MFD_CLOEXEC);

	if (jit_map_open(fd, format, &map) || file_write_all(fd, data, size / 2))
		abort();
	jit_map_refresh(map);
	file_write_all(fd, data + size / 2, size - size / 2);
	jit_map_refresh(map);
	for (uint64_t address = 0x1000; address <= 0x3000; address += 0x1000)
		jit_map_name(map, address, &names);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	read_as(JIT_PERF_MAP, data, size);
	read_as(JIT_DUMP, data, size);
	return 0;
}
