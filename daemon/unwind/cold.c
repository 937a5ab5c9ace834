#include "unwind/cold.h"

#include <errno.h>
#include <string.h>

#include "step.h"

struct cold_walk {
	struct walk_space *space;
	const struct cold_state *state;
	const struct cold_source *source;
	bool ran_off_copy;
};

/* The step takes no context, since a BPF function cannot be given a pointer. */
static __thread struct cold_walk *current;

WALK_INLINE struct walk_space *walk_space(void)
{
	return current->space;
}

WALK_INLINE long walk_read(void *to, __u32 size, __u64 address)
{
	const struct cold_state *state = current->state;
	uint64_t position = address - state->copy_start;

	if (position < state->copy_size && size <= state->copy_size - position) {
		memcpy(to, (const uint8_t *)(state + 1) + position, size);
		return 0;
	}
	/* The live stack has moved on, and would give a believable but wrong caller. */
	if (current->space->sample.flags & SAMPLE_REMOTE ||
	    (current->space->in_runtime &&
	     (address < state->copy_start || address >= state->stack_end))) {
		if (current->source->read_live(current->source->context, address, to, size) == 0)
			return 0;
	} else {
		current->ran_off_copy = true;
	}
	memset(to, 0, size);
	return -EFAULT;
}

WALK_INLINE long walk_read_stack(struct walk_space *space, __u64 *to, __u64 address)
{
	return walk_read(to, sizeof(*to), address);
}

WALK_FUNCTION int walk_enter_mapping(__u64 address)
{
	return current->source->find_mapping(current->source->context, address,
					     &current->space->mapping);
}

WALK_INLINE const struct unwind_rule *walk_find_rule(struct walk_space *space, __u64 point)
{
	return current->source->find_rule(current->source->context, point);
}

/* Only the kernel knows, and only while the sample is taken. */
WALK_FUNCTION int walk_undo_return_probe(void)
{
	return 0;
}

WALK_INLINE void walk_note_perishable(__u64 tag, __u64 first, __u64 second)
{
}

static void restore(struct walk_space *space, const struct cold_state *state)
{
	struct walk *walk = &space->walk;
	bool interpreted = false;

	walk->pc = state->pc;
	walk->sp = state->sp;
	walk->fp = state->fp;
	walk->lr = state->lr;
	walk->base = state->base;
	walk->base_address = 0;
	walk->interrupted = state->interrupted;
	walk->thread_pointer = state->thread_pointer;
	memcpy(walk->registers, state->registers, sizeof(walk->registers));
	memcpy(walk->scratch, state->scratch, sizeof(walk->scratch));

	space->mapping = (struct code_mapping){};
	space->knowledge = RUNTIME_SEEN;
	space->in_runtime = 0;
	space->frame_count = 0;
	for (size_t i = space->sample.kernel_words; i < space->sample.word_count;
	     i += WORD_LENGTH(space->words[i])) {
		interpreted |= WORD_KIND(space->words[i]) >= WORD_INTERPRETED;
		space->frame_count++;
	}
	space->frame_limit = interpreted ? MAX_NATIVE_STEPS : MAX_FRAMES;
}

void cold_finish(struct walk_space *space, const struct cold_state *state,
		 const struct cold_source *source)
{
	struct cold_walk walk = { space, state, source, false };
	int stop = STOP_NOT_YET;

	restore(space, state);
	current = &walk;
	if (space->sample.flags & SAMPLE_REMOTE) {
		memset(space->walk.scratch, 0, sizeof(space->walk.scratch));
		space->sample.runtime = space->walk.runtime.kind;
		space->sample.interpreter_stop = runtime_walk_interpreter(space->walk.runtime.kind);
		space->frame_limit = space->frame_count ? MAX_NATIVE_STEPS : MAX_FRAMES;
	}
	for (int i = 0; i < MAX_NATIVE_STEPS && stop == STOP_NOT_YET; i++) {
		walk.ran_off_copy = false;
		stop = walk_step();
	}
	current = NULL;

	if (stop == STOP_NOT_YET)
		stop = STOP_TOO_DEEP;
	else if (stop == STOP_COLD)
		stop = STOP_FILE_GONE;
	else if (walk.ran_off_copy &&
		 (stop == STOP_UNREADABLE || stop == STOP_RUNTIME_FRAME || stop == STOP_BAD_FRAME))
		stop = state->copy_size ? STOP_STACK_COPY_ENDED : STOP_COPY_LIMIT;
	space->sample.stop = stop;
}
