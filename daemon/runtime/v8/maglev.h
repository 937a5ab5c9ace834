/*
 * Maglev, the middle tier, records no source positions in Node.js 24, and inexact ones for inlined
 * calls after that. But wherever its code can fall back to the interpreter, it says which frames
 * to rebuild: at each call, and at each check of a type or a bound.
 */
#pragma once

#include "runtime/v8/code.h"

/* The frames at the call that holds the place, or else at the nearest check or call. */
bool v8_maglev_calls(const struct v8_heap *heap, const struct v8_code *code,
		     struct v8_calls *calls);
