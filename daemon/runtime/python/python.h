#pragma once

#include "runtime/runtime.h"

extern const struct runtime python_runtime;
