#pragma once

#include <stdbool.h>
#include <stddef.h>

bool is_mangled(const char *symbol);
/* A C++ or Rust name without its parameters or hash, in `to`; any other symbol as it is. */
const char *demangle(const char *symbol, char *to, size_t capacity);
