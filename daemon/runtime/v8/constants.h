/* Learns a build's layout from the v8dbg_* constants that V8 exports for debuggers. */
#pragma once

#include "base/problem.h"
#include "inspector/image.h"
#include "runtime/v8/heap.h"

#define V8_VERSION_SYMBOL(part) "_ZN2v88internal7Version" part "_E"

/* `version` receives "V8 12.4.254". */
int v8_constants_read(struct image *image, struct v8_constants *constants, char *version,
		      size_t capacity, struct problem *problem);
