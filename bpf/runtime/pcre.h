/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The way out of a regular expression that PCRE2 has compiled. Its frame has no fixed size, but rbp
 * points at the match's arguments, which lie a few words above the return address.
 */
#pragma once

#include "runtime/machine_code.h"

#ifdef ARCH_X86
#define PCRE_MOST_CALLER_WORDS 12
/* rbp is the last of the five registers that it pushes. */
#define PCRE_SAVED_BYTES 40

WALK_FUNCTION int pcre_step(void)
{
	struct walk *walk = walk_state();
	struct {
		__u64 stack, position, begin, end;
	} arguments;

	if (!walk || walk_read(&arguments, sizeof(arguments), walk->fp) || !arguments.begin ||
	    arguments.begin > arguments.position || arguments.position > arguments.end)
		return STOP_DECLINED;
	for (__u64 i = 1; i <= PCRE_MOST_CALLER_WORDS; i++) {
		__u64 slot = walk->fp - 8 * i, pc = walk_read_word(slot);

		if (slot - PCRE_SAVED_BYTES >= walk->sp && follows_register_call(pc)) {
			int stop = walk_push_native();

			walk_return(walk, pc, slot + 8, walk_read_word(slot - PCRE_SAVED_BYTES));
			return stop;
		}
	}
	return STOP_DECLINED;
}
#else
WALK_INLINE int pcre_step(void)
{
	return STOP_DECLINED;
}
#endif
