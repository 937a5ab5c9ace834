/*
 * The privileged core's walk of a stack, with every runtime's walker. The input is the copy of the
 * stack. It is also a runtime's kind, and then the answers: for the runtime's layout, for the
 * registers, and for each mapping, rule and read of live memory.
 */
#include "answers.h"
#include "base/cleanup.h"
#include "fuzz.h"
#include "unwind/cold.h"

#define STACK_START 0x10000
#define CHOICE_REMOTE 1
#define CHOICE_INTERRUPTED 2

static enum walk_stop find_mapping(void *context, uint64_t address, struct code_mapping *mapping)
{
	static const uint32_t kinds[] = { CODE_ELF, CODE_GENERATED, CODE_UNREADABLE };
	uint8_t choice = reader_u8(&answers);

	if (answers.failed || choice == ANSWER_FAULT)
		return STOP_NO_MAPPING;
	*mapping = (struct code_mapping){ address, address + 1,
					  .kind = kinds[choice % ARRAY_SIZE(kinds)],
					  .runtime = choice >> 7 };
	return STOP_NOT_YET;
}

/* Any rule that the arena would take. */
static const struct unwind_rule *find_rule(void *context, uint64_t point)
{
	static struct unwind_rule rule;

	if (answers_read(NULL, 0, &rule, sizeof(rule)) < 0)
		return NULL;
	rule.kind %= RULE_KIND_COUNT;
	rule.return_place %= PLACE_COUNT;
	rule.fp_place %= PLACE_COUNT;
	rule.base_place %= PLACE_COUNT;
	return &rule;
}

static struct cold_state *state_of(const uint8_t *stack, size_t size, bool interrupted)
{
	struct cold_state *state = malloc(sizeof(*state) + size);

	require(state);
	*state = (struct cold_state){ .interrupted = interrupted,
				      .copy_start = STACK_START,
				      .copy_size = size,
				      .stack_end = STACK_START + MAX_STACK_COPY };
	memcpy(state + 1, stack, size);
	state->pc = answers_word();
	state->sp = answers_word();
	state->fp = answers_word();
	state->thread_pointer = answers_word();
	answers_read(NULL, 0, state->registers, sizeof(state->registers));
	return state;
}

static void check_sample(const struct walk_space *space)
{
	const struct sample_record *sample = &space->sample;
	size_t end = 0;

	require(sample->stop >= STOP_WHOLE && sample->stop < STOP_COUNT);
	require(sample->stop != STOP_COLD && sample->word_count <= MAX_STACK_WORDS);
	for (; end < sample->word_count; end += WORD_LENGTH(space->words[end]))
		require(WORD_KIND(space->words[end]) >= WORD_CODE_POINT &&
			WORD_KIND(space->words[end]) <= WORD_INTERPRETED_ENTRY);
	require(end == sample->word_count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct cold_source source = { find_mapping, find_rule, answers_read };
	static struct walk_space space;

	answers = reader_of(data, size);
	space.walk = (struct walk){ .runtime.kind = reader_u8(&answers) % RUNTIME_COUNT };
	uint8_t choices = reader_u8(&answers);

	space.sample =
		(struct sample_record){ .flags = choices & CHOICE_REMOTE ? SAMPLE_REMOTE : 0 };
	answers_read(NULL, 0, space.walk.runtime.layout, sizeof(space.walk.runtime.layout));
	autofree struct cold_state *state = state_of(data, size, choices & CHOICE_INTERRUPTED);

	cold_finish(&space, state, &source);
	check_sample(&space);
	return 0;
}
