#include "recording/compose.h"

#include "base/array.h"

struct composer {
	const struct composition *input;
	struct composed_stack *stack;
	size_t next_interpreted, interpreted_end;
};

static bool is_runtime_code(const struct composition *input, uint64_t word)
{
	return input->runtime && WORD_KIND(word) == WORD_CODE_POINT &&
	       CODE_POINT_FILE(WORD_VALUE(word)) == input->runtime_file;
}

static bool is_interpreter_loop(const struct composition *input, uint64_t word)
{
	uint64_t offset = CODE_POINT_OFFSET(word);

	for (size_t i = 0; is_runtime_code(input, word) && i < input->runtime->loop_count; i++)
		if (offset >= input->runtime->loops[i].start &&
		    offset < input->runtime->loops[i].end)
			return true;
	return false;
}

static bool is_inner_loop(const struct composition *input, uint64_t word)
{
	return is_runtime_code(input, word) &&
	       CODE_POINT_OFFSET(word) >= input->runtime->inner_loop.start &&
	       CODE_POINT_OFFSET(word) < input->runtime->inner_loop.end;
}

static void add_frame(struct composer *composer, const __u64 *frame)
{
	uint64_t word = WORD_KIND(*frame) >= WORD_MANAGED
				? composer->input->name(composer->input->context, frame)
				: *frame;

	if (word)
		composer->stack->words[composer->stack->count++] = word;
}

/* Adds what so many calls of the interpreter's loop were running. */
static void add_interpreted(struct composer *composer, size_t calls)
{
	while (calls && composer->next_interpreted < composer->interpreted_end) {
		const __u64 *frame = &composer->input->words[composer->next_interpreted];

		add_frame(composer, frame);
		composer->next_interpreted += MANAGED_WORDS;
		calls -= WORD_KIND(*frame) == WORD_INTERPRETED_ENTRY;
	}
}

/* Makes room by leaving out the runtime's own frames between those of its language. */
static void fit(const struct composition *input, struct composed_stack *stack)
{
	size_t kept = 0;
	bool past_leaf = false;

	if (stack->count <= MAX_FRAMES)
		return;
	for (size_t i = 0; i < stack->count; i++) {
		past_leaf |= WORD_KIND(stack->words[i]) == WORD_LOCATION;
		if (!past_leaf || !is_runtime_code(input, stack->words[i]))
			stack->words[kept++] = stack->words[i];
	}
	stack->count = MIN(kept, MAX_FRAMES);
	if (kept > MAX_FRAMES)
		stack->stop = STOP_TOO_DEEP;
}

void compose_stack(const struct composition *input, struct composed_stack *stack)
{
	struct composer composer = { input, stack };
	const __u64 *words = input->words;
	size_t calls = 0, loops = 0, i = 0;

	for (; i < input->count && WORD_KIND(words[i]) >= WORD_INTERPRETED; i += MANAGED_WORDS)
		calls += WORD_KIND(words[i]) == WORD_INTERPRETED_ENTRY;
	composer.interpreted_end = i;
	calls += i && WORD_KIND(words[i - MANAGED_WORDS]) != WORD_INTERPRETED_ENTRY;
	for (; i < input->count; i += WORD_LENGTH(words[i]))
		loops += is_interpreter_loop(input, words[i]);

	stack->count = 0;
	stack->stop = input->stop == STOP_WHOLE ? input->interpreter_stop : input->stop;
	if (loops && !input->runtime_was_known)
		stack->stop = STOP_RUNTIME_PENDING;

	/*
	 * At the leaf a loop may have been entered without a frame yet, or the reverse. So two
	 * whole walks are matched from the root; otherwise only their leaves are known.
	 */
	size_t idle_loops = stack->stop == STOP_WHOLE && loops > calls ? loops - calls : 0;
	size_t extra_calls = stack->stop == STOP_WHOLE && calls > loops ? calls - loops : 0;

	if (!loops)
		add_interpreted(&composer, extra_calls);
	for (i = composer.interpreted_end; i < input->count; i += WORD_LENGTH(words[i])) {
		if (composer.interpreted_end && is_inner_loop(input, words[i]))
			continue;
		if (!is_interpreter_loop(input, words[i]) ||
		    composer.next_interpreted == composer.interpreted_end) {
			add_frame(&composer, &words[i]);
		} else if (idle_loops) {
			add_frame(&composer, &words[i]);
			idle_loops--;
		} else {
			add_interpreted(&composer, 1 + TAKE(extra_calls, 0));
		}
	}
	add_interpreted(&composer, SIZE_MAX);
	fit(input, stack);
}
