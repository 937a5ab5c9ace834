#pragma once

#include <stddef.h>
#include <stdint.h>

/* Seeded at random in each process, so that a workload cannot choose keys that collide. */
uint64_t hash_bytes(const void *data, size_t size);
uint64_t hash_word(uint64_t word);
