#include "recording/finish.h"

#include "base/array.h"
#include "recording/jit.h"
#include "recording/runtimes.h"
#include "unwind/cold.h"

static const struct cold_state *cold_state_of(const struct sample_record *sample)
{
	return (const struct cold_state *)(sample_words(sample) + sample->word_count);
}

bool sample_is_sound(const struct sample_record *sample, size_t size)
{
	if (size < sizeof(*sample) || sample->word_count > MAX_STACK_WORDS ||
	    sample->kernel_words > MIN(sample->word_count, MAX_KERNEL_FRAMES) ||
	    sample->stop >= STOP_COUNT || sample->interpreter_stop >= STOP_COUNT ||
	    sample->state >= STATE_COUNT)
		return false;
	size_t needed = sizeof(*sample) + sample->word_count * sizeof(__u64);

	if (sample->stop != STOP_COLD)
		return size >= needed;
	needed += sizeof(struct cold_state);
	return size >= needed && size - needed >= cold_state_of(sample)->copy_size;
}

void sample_secure_files(struct processes *processes, struct process *process,
			 const struct sample_record *sample)
{
	const struct cold_state *state = cold_state_of(sample);
	const uint8_t *copy = (const uint8_t *)(state + 1);
	uint64_t lowest = UINT64_MAX, highest = 0;
	bool needed[MAX_LISTED_MAPPINGS] = {};
	struct listed_mapping *missed =
		process_find_mapping(process, state->pc - !state->interrupted);
	size_t count = MIN(process->mapping_count, MAX_LISTED_MAPPINGS);

	if (missed && missed->kind == CODE_ELF)
		binaries_open(processes->binaries, process->threads, missed);
	for (size_t i = 0; i < count; i++) {
		lowest = MIN(lowest, process->mappings[i].start);
		highest = MAX(highest, process->mappings[i].end);
	}
	/* Every return address is somewhere in the copy. Of a hundred libraries that leaves a few.
	 */
	for (size_t position = 0; position <= state->copy_size; position += sizeof(uint64_t)) {
		uint64_t word = state->lr;

		if (position + sizeof(word) <= state->copy_size)
			memcpy(&word, copy + position, sizeof(word));
		word = ARCH_RETURN_ADDRESS(word);
		for (size_t i = 0; word >= lowest && word < highest && i < count; i++)
			needed[i] |= word - process->mappings[i].start <
				     process->mappings[i].end - process->mappings[i].start;
	}
	for (size_t i = 0; i < count; i++)
		if (needed[i] && &process->mappings[i] != missed &&
		    process->mappings[i].kind == CODE_ELF)
			binaries_open(processes->binaries, process->threads, &process->mappings[i]);
}

static void use_runtime(struct finisher *finisher)
{
	const struct runtime_description *runtime = runtimes_description(finisher->process);

	finisher->space.walk.runtime = runtime ? runtime->record : (struct runtime_record){};
}

static enum walk_stop enter_file(struct finisher *finisher, struct listed_mapping *listed,
				 struct code_mapping *mapping)
{
	struct processes *processes = finisher->processes;
	struct binary *binary =
		binaries_open(processes->binaries, finisher->process->threads, listed);
	struct listed_mapping kept = *listed;

	if (!binary)
		return STOP_FILE_GONE;
	binaries_prepare(processes->binaries, binary);
	if (binary->state == BINARY_NEW && !finisher->last_chance)
		return STOP_FILE_GONE;
	mapping->point = CODE_POINT(binary->id, kept.offset);
	if (binary->state != BINARY_FOREIGN)
		mapping->kind = binary->state == BINARY_READY ? CODE_ELF : CODE_UNREADABLE;
	mapping->runtime = binary->runtime;
	if (binary->runtime)
		runtimes_attend_to(processes, finisher->process, binary, &kept);
	return STOP_NOT_YET;
}

static enum walk_stop find_mapping(void *context, uint64_t address, struct code_mapping *out)
{
	struct finisher *finisher = context;
	struct process *process = finisher->process;
	struct listed_mapping *listed = process_find_mapping(process, address);

	if (!listed && process_complete_mappings(finisher->processes, process) == 0)
		listed = process_find_mapping(process, address);
	if (!listed)
		return STOP_NO_MAPPING;

	struct code_mapping mapping = { listed->start, listed->end, .kind = CODE_GENERATED };
	enum walk_stop stop = listed->kind == CODE_GENERATED
				      ? STOP_NOT_YET
				      : enter_file(finisher, listed, &mapping);

	if (stop)
		return stop;
	if (mapping.kind == CODE_GENERATED)
		runtimes_attend(finisher->processes, process);
	if (!finisher->space.walk.runtime.kind)
		use_runtime(finisher);
	*out = mapping;
	return STOP_NOT_YET;
}

static const struct unwind_rule *find_rule(void *context, uint64_t point)
{
	const struct finisher *finisher = context;

	return binaries_find_rule(finisher->processes->binaries, point);
}

static int read_live(void *context, uint64_t address, void *to, size_t size)
{
	struct finisher *finisher = context;

	return live_memory_read(&finisher->live, finisher->processes, finisher->process,
				finisher->space.sample.header.time_ns, address, to, size);
}

static const struct sample_record *walk_on(struct finisher *finisher,
					   const struct sample_record *sample)
{
	struct cold_source source = { find_mapping, find_rule, read_live, finisher };
	struct walk_space *space = &finisher->space;

	/* No list of mappings came with the sample, and the last may be out of date. */
	if (kernel_tables_are_blind(finisher->processes->tables)) {
		finisher->process->mappings_complete = false;
		process_complete_mappings(finisher->processes, finisher->process);
	}
	space->sample = *sample;
	memcpy(space->words, sample_words(sample), sample->word_count * sizeof(__u64));
	use_runtime(finisher);
	cold_finish(space, cold_state_of(sample), &source);
	return &space->sample;
}

static uint64_t name_managed(void *context, const __u64 *words)
{
	struct finisher *finisher = context;
	struct managed_frame frame = managed_frame_at(words);
	uint64_t name = *lexicon_managed_slot(finisher->lexicon, finisher->process->number, &frame);

	if (name == LEXICON_HIDDEN)
		return 0;
	return WORD(WORD_LOCATION, name ? name - 1
					: lexicon_unnamed_location(finisher->lexicon, FRAME_JIT,
								   "[unknown managed frame]"));
}

bool sample_finish(struct finisher *finisher, struct process *process,
		   const struct sample_record *sample, bool last_chance)
{
	finisher->process = process;
	finisher->last_chance = last_chance;
	if (sample->runtime || (sample->flags & SAMPLE_REMOTE && sample->stop == STOP_COLD))
		runtimes_attend(finisher->processes, process);
	if (sample->stop == STOP_COLD)
		sample = walk_on(finisher, sample);
	if (sample->stop == STOP_FILE_GONE && !last_chance)
		return false;

	struct composition composition = {
		.words = sample_words(sample) + sample->kernel_words,
		.count = sample->word_count - sample->kernel_words,
		.stop = sample->stop,
		.interpreter_stop = sample->interpreter_stop,
		.runtime = runtimes_description(process),
		.runtime_file = process->runtime ? process->runtime->question.file : 0,
		.runtime_was_known = sample->runtime && sample->runtime != RUNTIME_UNREAD,
		.name = name_managed,
		.context = finisher,
	};
	struct composed_stack *stack = &finisher->stack;

	runtimes_name_frames(finisher->processes, process, finisher->lexicon, composition.words,
			     composition.count);
	compose_stack(&composition, stack);
	if (stack->stop != STOP_WHOLE && process->runtime_state == RUNTIME_STATE_STARTING)
		stack->stop = STOP_RUNTIME_PENDING;
	for (size_t i = 0; i < stack->count; i++)
		if (WORD_KIND(stack->words[i]) == WORD_ADDRESS)
			jit_prepare(finisher->processes, process);
	return true;
}
