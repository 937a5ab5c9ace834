/*
 * The step from one frame to its caller: one piece of C for the kernel and for the cold path. The
 * file that includes it supplies walker.h's functions and those declared here.
 */
#pragma once

#include "walk_space.h"
#include "walker.h"

WALK_INLINE struct walk_space *walk_space(void);
/* Sets the space's mapping to the one that holds the address, or gives a stop. */
WALK_FUNCTION int walk_enter_mapping(__u64 address);
/* A return probe has put its trampoline in place of the return address. Gives 1 if that is undone.
 */
WALK_FUNCTION int walk_undo_return_probe(void);
/* Like walk_read(), for a word that is probably near the last one. */
WALK_INLINE long walk_read_stack(struct walk_space *space, __u64 *to, __u64 address);
/* The rule for a code point; NULL when its page is not loaded. */
WALK_INLINE const struct unwind_rule *walk_find_rule(struct walk_space *space, __u64 point);
/* Told of each frame whose name only the living process can give. */
WALK_INLINE void walk_note_perishable(__u64 tag, __u64 first, __u64 second);

#include "go_switch.h"
#include "runtime/walkers.h"

WALK_INLINE struct walk *walk_state(void)
{
	struct walk_space *space = walk_space();

	return space ? &space->walk : 0;
}

WALK_INLINE int walk_code_origin(void)
{
	const struct walk_space *space = walk_space();

	if (space && space->mapping.kind == CODE_GENERATED)
		return ORIGIN_GENERATED;
	return space && space->mapping.runtime ? ORIGIN_RUNTIME_FILE : ORIGIN_OTHER;
}

WALK_INLINE int push_words(struct walk_space *space, __u64 tag, __u64 first, __u64 second,
			   __u32 count)
{
	if (!space)
		return STOP_TOO_DEEP;
	__u64 used = space->sample.word_count;

	WALK_OPAQUE(used);
	if (used > MAX_STACK_WORDS - MANAGED_WORDS || space->frame_count >= space->frame_limit)
		return STOP_TOO_DEEP;
	space->words[used] = tag;
	if (count > 1) {
		space->words[used + 1] = first;
		space->words[used + 2] = second;
	}
	space->sample.word_count = used + count;
	space->frame_count++;
	if (count > 1 || WORD_KIND(tag) == WORD_ADDRESS)
		walk_note_perishable(tag, first, second);
	return STOP_NOT_YET;
}

#define MANAGED_TAG(tag) ((tag) & ((1ULL << MANAGED_TAG_BITS) - 1))

WALK_FUNCTION int walk_push_managed(__u64 tag, __u64 first, __u64 second)
{
	return push_words(walk_space(), WORD(WORD_MANAGED, MANAGED_TAG(tag)), first, second,
			  MANAGED_WORDS);
}

WALK_FUNCTION int interpreter_push(__u64 tag, __u64 first, __u64 second, __u32 flags)
{
	return push_words(walk_space(),
			  WORD(WORD_INTERPRETED + (flags & INTERPRETER_ENTRY), MANAGED_TAG(tag)),
			  first, second, MANAGED_WORDS);
}

/* A return address can be the first byte of the next function, so callers step back into the call.
 */
WALK_INLINE __u64 frame_address(const struct walk *walk)
{
	return walk->pc - !walk->interrupted;
}

WALK_FUNCTION int walk_push_native(void)
{
	struct walk_space *space = walk_space();

	if (!space)
		return STOP_TOO_DEEP;
	const struct code_mapping *mapping = &space->mapping;
	__u64 address = frame_address(&space->walk);
	__u64 word = WORD(WORD_ADDRESS, WORD_VALUE(address));

	if (mapping->kind != CODE_GENERATED && address >= mapping->start && address < mapping->end)
		word = WORD(WORD_CODE_POINT, mapping->point + (address - mapping->start));
	return push_words(space, word, 0, 0, 1);
}

/* 0 when the register's value is not known in this frame. */
WALK_INLINE __u64 register_value(const struct walk *walk, __u64 number)
{
	if (number == ARCH_SP)
		return walk->sp;
	if (number == ARCH_FP)
		return walk->fp;
	WALK_OPAQUE(number);
	if (walk->interrupted && number < ARCH_REGISTER_COUNT)
		return walk->registers[number];
	if (number == ARCH_BASE)
		return walk->base_address ? walk_read_word(walk->base_address) : walk->base;
	return 0;
}

/* Starts from the registers, as after an interrupt. */
WALK_INLINE void walk_from_registers(struct walk *walk)
{
	walk->pc = walk->registers[ARCH_PC];
	walk->sp = walk->registers[ARCH_SP];
	walk->fp = walk->registers[ARCH_FP];
	walk->base = walk->registers[ARCH_BASE];
	walk->base_address = 0;
	walk->interrupted = 1;
#ifdef ARCH_LR
	walk->lr = walk->registers[ARCH_LR];
#else
	walk->lr = 0;
#endif
}

WALK_FUNCTION int step_out_of_signal(void)
{
	struct walk *walk = walk_state();
	__u64 saved[ARCH_REGISTER_COUNT];

	if (!walk || walk_read(saved, sizeof(saved), walk->sp + ARCH_SIGNAL_REGISTERS))
		return STOP_UNREADABLE;
	arch_signal_registers(walk->registers, saved);
	walk_from_registers(walk);
	return STOP_NOT_YET;
}

/*
 * C libraries leave the system call in clone() and its like outside any unwind entry. Such a stub
 * has no frame, which is believed only where a call precedes the return address.
 */
WALK_INLINE int step_out_of_system_call(struct walk *walk)
{
#ifdef ARCH_X86
	__u64 caller = walk_read_word(walk->sp), sp = walk->sp + 8;
	__u64 code = walk_read_word(caller - 8);
	int is_stub = walk_read_u32(walk->pc - 4) >> 16 == 0x050f;
	int is_call = (code >> 24 & 0xff) == 0xe8 || (code >> 16 & 0xffff) == 0x15ff;
#else
	__u64 caller = ARCH_RETURN_ADDRESS(walk->lr), sp = walk->sp;
	int is_stub = walk_read_u32(walk->pc - 4) == 0xd4000001;
	int is_call = walk_read_u32(caller - 4) >> 26 == 0x25;
#endif
	if (!is_stub || !is_call)
		return STOP_DECLINED;
	walk_return(walk, caller, sp, walk->fp);
	return STOP_NOT_YET;
}

WALK_FUNCTION int step_without_rule(void)
{
	struct walk *walk = walk_state();

	if (!walk)
		return STOP_UNREADABLE;
	if (walk->interrupted && step_out_of_system_call(walk) == STOP_NOT_YET)
		return STOP_NOT_YET;
	walk->base = walk->base_address = 0;

	int stop = walk_follow_frame_pointer(walk);

	/* A register that held something else leads nowhere; that is no thread's entry. */
	if (!stop && (!walk->pc || walk_enter_mapping(walk->pc - 1) == STOP_NO_MAPPING))
		return STOP_NO_UNWIND_DATA;
	return stop;
}

WALK_INLINE int saved_value(struct walk_space *space, __u32 place, __s64 offset, __u64 cfa,
			    __u64 *value)
{
	const struct walk *walk = &space->walk;

	if (place == PLACE_CFA || place == PLACE_FP)
		return walk_read_stack(space, value, (place == PLACE_CFA ? cfa : walk->fp) + offset)
			       ? STOP_UNREADABLE
			       : STOP_NOT_YET;
	if (place == PLACE_REGISTER)
		*value = register_value(walk, offset);
	else if (place != PLACE_SAME)
		*value = 0;
	return STOP_NOT_YET;
}

WALK_INLINE int step_by_rule(struct walk_space *space, const struct unwind_rule *rule)
{
	struct walk *walk = &space->walk;
	__u64 cfa = register_value(walk, rule->kind == RULE_PLT ? ARCH_SP : rule->cfa_register);
	__u64 caller = walk->lr, fp = walk->fp;

	if (!cfa)
		return STOP_UNSUPPORTED_RULE;
	if (rule->kind == RULE_PLT) {
		cfa += (walk->pc & 15) >= (__u64)rule->cfa_addend ? 16 : 8;
		caller = walk_read_word(cfa - 8);
	} else {
		cfa += rule->cfa_offset;
		if (rule->kind == RULE_DEREF)
			cfa = walk_read_word(cfa) + rule->cfa_addend;
		if (saved_value(space, rule->fp_place, rule->fp_offset, cfa, &fp) ||
		    saved_value(space, rule->return_place, rule->return_offset, cfa, &caller))
			return STOP_UNREADABLE;
	}
	/* Some entries, such as a coroutine's, end their stack with a return address of 0. */
	if (!caller)
		return rule->return_place == PLACE_CFA && rule->kind != RULE_PLT ? STOP_WHOLE
										 : STOP_BAD_FRAME;
	if (cfa == walk->sp && ARCH_RETURN_ADDRESS(caller) == walk->pc)
		return STOP_BAD_FRAME;

	/* Few frames need the base register, so only its place is followed. */
	if (rule->base_place == PLACE_CFA || rule->base_place == PLACE_FP)
		walk->base_address =
			(rule->base_place == PLACE_CFA ? cfa : walk->fp) + rule->base_offset;
	else if (rule->base_place != PLACE_SAME)
		walk->base = walk->base_address = 0;
	walk_return(walk, caller, cfa, fp);
	return STOP_NOT_YET;
}

WALK_FUNCTION int step_native(__u64 point)
{
	struct walk_space *space = walk_space();
	const struct unwind_rule *rule = space ? walk_find_rule(space, point) : 0;

	if (!rule)
		return STOP_COLD;
	__u32 kind = rule->kind;

	if (kind == RULE_NONE)
		return STOP_DECLINED;
	if (push_words(space, WORD(WORD_CODE_POINT, WORD_VALUE(point)), 0, 0, 1))
		return STOP_TOO_DEEP;
	if (kind == RULE_END)
		return STOP_WHOLE;
	if (kind == RULE_SIGNAL)
		return step_out_of_signal();
	if (kind == RULE_GO_SWITCH)
		return step_go_switch(rule->cfa_addend);
	if (kind == RULE_UNSUPPORTED)
		return STOP_UNSUPPORTED_RULE;
	return step_by_rule(space, rule);
}

WALK_INLINE int step_by_runtime(struct walk_space *space)
{
	space->in_runtime = 1;
	int stop = runtime_step(space->walk.runtime.kind);

	space->in_runtime = 0;
	if (stop != STOP_DECLINED)
		space->walk.base = space->walk.base_address = 0;
	return stop;
}

/* Pushes the current frame and moves to its caller. After STOP_COLD nothing has changed. */
WALK_FUNCTION int walk_step(void)
{
	struct walk_space *space = walk_space();

	if (!space)
		return STOP_UNREADABLE;
	const struct code_mapping *mapping = &space->mapping;
	const struct walk *walk = &space->walk;
	__u64 address = frame_address(walk);
	int stop;

	if (address < mapping->start || address >= mapping->end) {
		stop = walk_enter_mapping(address);
		if (stop == STOP_NO_MAPPING && walk_undo_return_probe())
			return STOP_NOT_YET;
		if (stop == STOP_NO_MAPPING && runtime_unprotects_code(walk->runtime.kind))
			space->mapping = (struct code_mapping){ address, address + 1,
								.kind = CODE_GENERATED };
		else if (stop)
			return stop;
	}
	if ((mapping->runtime && space->knowledge != RUNTIME_SEEN) ||
	    (mapping->kind == CODE_GENERATED && space->knowledge == RUNTIME_UNASKED))
		return STOP_COLD;

	__u64 point = mapping->point + (address - mapping->start);
	int claimed = address >= walk->runtime.code_start && address < walk->runtime.code_end;

	if (!claimed && mapping->kind == CODE_ELF && (stop = step_native(point)) != STOP_DECLINED)
		return stop;
	if ((stop = step_by_runtime(space)) != STOP_DECLINED)
		return stop;
	if (claimed && mapping->kind == CODE_ELF && (stop = step_native(point)) != STOP_DECLINED)
		return stop;
	if (walk_push_native())
		return STOP_TOO_DEEP;
	if (mapping->kind == CODE_UNREADABLE)
		return step_without_rule() ? STOP_FILE_UNREADABLE : STOP_NOT_YET;
	return step_without_rule();
}
