#include "recording/tally.h"

#include "base/array.h"

int tally_add(struct tally *tally, struct process *process, unsigned source,
	      const struct sample_record *sample, const struct composed_stack *stack)
{
	struct {
		struct tally_key key;
		uint64_t words[MAX_KERNEL_FRAMES + MAX_FRAMES];
	} entry;

	entry.key = (struct tally_key){ .process = process,
					.thread_id = sample->thread_id,
					.owner = sample->owner,
					.kernel_words = sample->kernel_words,
					.source = source,
					.stop = stack->stop,
					.state = sample->flags & SAMPLE_WAIT ? STATE_UNSAID
									     : sample->state,
					.hooked = (sample->flags & SAMPLE_HOOKED) != 0 };
	memcpy(entry.key.process_name, sample->process_name,
	       strnlen(sample->process_name, TASK_NAME_SIZE - 1));
	memcpy(entry.key.thread_name, sample->thread_name,
	       strnlen(sample->thread_name, TASK_NAME_SIZE - 1));
	memcpy(entry.words, sample_words(sample), sample->kernel_words * sizeof(uint64_t));
	memcpy(entry.words + sample->kernel_words, stack->words, stack->count * sizeof(uint64_t));
	if (ARRAY_RESERVE(tally->totals, tally->capacity, tally->keys.count + 1) < 0)
		return -ENOMEM;

	int number = intern_add(&tally->keys, &entry,
				sizeof(entry.key) +
					(sample->kernel_words + stack->count) * sizeof(uint64_t));

	if (number >= 0) {
		tally->totals[number].value += (int64_t)sample->value;
		tally->totals[number].count += (int64_t)sample->count;
		tally->totals[number].samples++;
	}
	return number;
}

struct tally_entry tally_entry(const struct tally *tally, size_t number)
{
	size_t size;
	const struct tally_key *key = intern_get(&tally->keys, number, &size);

	return (struct tally_entry){ key, (const uint64_t *)(key + 1),
				     (size - sizeof(*key)) / sizeof(uint64_t),
				     &tally->totals[number] };
}

size_t tally_memory(const struct tally *tally)
{
	return intern_memory(&tally->keys) + tally->capacity * sizeof(*tally->totals);
}

void tally_clear(struct tally *tally)
{
	intern_clear(&tally->keys);
	free(tally->totals);
	*tally = (struct tally){};
}
