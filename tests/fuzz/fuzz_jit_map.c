/* The input as a perf map and as a jitdump file, which grows and is then written anew. */
#include "fuzz.h"
#include "inspector/jit_map.h"

static void refresh_and_name(struct jit_map *map)
{
	AUTO_CLEAR(frame_names_clear) struct frame_names names = {};

	jit_map_refresh(map);
	for (uint64_t address = 0x1000; address <= 0x3000; address += 0x1000)
		jit_map_name(map, address, &names);
}

static void read_as(enum jit_map_format format, const uint8_t *data, size_t size)
{
	AUTO(jit_map_free) struct jit_map *map = NULL;
	size_t half = size / 2;
	int fd = file_of(data, half);

	require(jit_map_open(fd, format, &map) == 0);
	refresh_and_name(map);
	require(pwrite(fd, data, size, 0) >= 0);
	refresh_and_name(map);
	require(ftruncate(fd, 0) == 0 && pwrite(fd, data + half, size - half, 0) >= 0);
	refresh_and_name(map);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	read_as(JIT_PERF_MAP, data, size);
	read_as(JIT_DUMP, data, size);
	return 0;
}
