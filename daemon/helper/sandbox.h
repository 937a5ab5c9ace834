#pragma once

#include <stdint.h>

/* Leaves the process nothing but memory and the descriptors that it is sent. */
int sandbox_enter(uint64_t address_space_bytes);
