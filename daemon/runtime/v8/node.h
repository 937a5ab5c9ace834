/* V8, as Node.js 18 to 26 embed it. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime v8_runtime;
