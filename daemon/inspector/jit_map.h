/* The names that a JIT publishes in a perf map or a jitdump file. */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "inspector/frame_names.h"

enum jit_map_format {
	JIT_PERF_MAP,
	JIT_DUMP,
};

struct jit_map;

/* Takes `fd` over, even on failure. Reads nothing yet. */
int jit_map_open(int fd, enum jit_map_format format, struct jit_map **out);
void jit_map_free(struct jit_map *map);
DEFINE_CLEANUP(struct jit_map, jit_map_free)
/* Reads what was appended since the last call, within limits of memory and of bytes per call. */
void jit_map_refresh(struct jit_map *map);
/* By the newest entry that holds the address. False when there is none. */
bool jit_map_name(struct jit_map *map, uint64_t address, struct frame_names *names);
size_t jit_map_memory(const struct jit_map *map);
