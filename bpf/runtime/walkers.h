/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The table of runtimes' walkers. */
#pragma once

#include "runtime/dotnet.h"
#include "runtime/hotspot.h"
#include "runtime/php.h"
#include "runtime/python.h"
#include "runtime/ruby.h"
#include "runtime/v8.h"
#include "walker.h"

/*
 * Called for a frame in the record's code range, in a mapping that is not an ELF file, or where
 * the file has no unwind rule. It pushes the frame and moves to the caller, or gives a stop.
 */
WALK_INLINE int runtime_step(__u32 kind)
{
	switch (kind) {
	case RUNTIME_HOTSPOT:
		return hotspot_step();
	case RUNTIME_DOTNET:
		return dotnet_step();
	case RUNTIME_V8:
		return v8_step();
	case RUNTIME_RUBY:
		return ruby_step();
	case RUNTIME_PHP:
		return php_step();
	default:
		return STOP_DECLINED;
	}
}

/* Whether its JIT makes code that is on the stack not executable, while it writes more. */
WALK_INLINE int runtime_unprotects_code(__u32 kind)
{
	return kind == RUNTIME_RUBY || kind == RUNTIME_PHP;
}

/*
 * The bits of a frame's tag that hold a position in its function, and are not worth waking user
 * space for. An interpreter's reader keeps each function's lines. A JVM's needs the process, which
 * only `is_lasting` promises. V8 moves and frees its code too soon.
 */
WALK_INLINE __u64 runtime_patient_bits(__u32 kind, int is_lasting)
{
	switch (kind) {
	case RUNTIME_PYTHON:
		return PYTHON_POSITION_MASK;
	case RUNTIME_RUBY:
		return RUBY_POSITION_MASK;
	case RUNTIME_PHP:
		return PHP_MASK(PHP_LINE_BITS);
	case RUNTIME_HOTSPOT:
		return is_lasting ? HOTSPOT_TAG(0, ~0U) : 0;
	default:
		return 0;
	}
}

/*
 * Called once for each sample, before the native walk and in the kernel only, to push the frames
 * that an interpreter keeps outside the native stack. Gives STOP_WHOLE when it pushed them all.
 */
WALK_INLINE int runtime_walk_interpreter(__u32 kind)
{
	switch (kind) {
	case RUNTIME_PYTHON:
		return python_walk();
	case RUNTIME_RUBY:
		return ruby_walk();
	case RUNTIME_PHP:
		return php_walk();
	default:
		return STOP_WHOLE;
	}
}
