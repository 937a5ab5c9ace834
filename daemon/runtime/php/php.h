#pragma once

#include "runtime/runtime.h"

extern const struct runtime php_runtime;
