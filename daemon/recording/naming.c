#include "recording/naming.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "recording/jit.h"

#define EXCLUDED UINT64_MAX
#define DEEPEST_HOOK 6

struct generated_key {
	struct process *process;
	uint64_t address;
};

const char *stop_reason(enum walk_stop stop)
{
	static const char *const reasons[STOP_COUNT] = {
		[STOP_TOO_DEEP] = "too_deep",
		[STOP_UNREADABLE] = "stack_unreadable",
		[STOP_NO_MAPPING] = "no_mapping",
		[STOP_NO_UNWIND_DATA] = "no_unwind_data",
		[STOP_UNSUPPORTED_RULE] = "unsupported_rule",
		[STOP_BAD_FRAME] = "bad_frame",
		[STOP_RUNTIME_FRAME] = "runtime_frame",
		[STOP_RUNTIME_PENDING] = "runtime_not_read_yet",
		[STOP_32_BIT] = "32_bit_process",
		[STOP_FILE_GONE] = "file_gone",
		[STOP_FILE_UNREADABLE] = "file_unreadable",
		[STOP_STACK_COPY_ENDED] = "stack_copy_ended",
		[STOP_COPY_LIMIT] = "copy_limit",
		[STOP_MEMORY_LIMIT] = "memory_limit",
	};

	return reasons[stop];
}

const char *state_name(enum thread_state state)
{
	static const char *const names[STATE_COUNT] = { "", "running", "sleeping",
							"uninterruptible", "runnable" };

	return names[state];
}

static int compare_generated(const void *left, const void *right)
{
	const struct generated_key *a = left, *b = right;

	return (a->process->number > b->process->number) -
	       (a->process->number < b->process->number);
}

static void name_generated(struct naming *naming)
{
	size_t count = naming->generated.count;
	autofree struct generated_key *keys = calloc(count + 1, sizeof(*keys));
	autofree uint64_t *addresses = calloc(count + 1, sizeof(*addresses));
	autofree uint32_t *locations = calloc(count + 1, sizeof(*locations));

	if (!keys || !addresses || !locations)
		return;
	for (size_t i = 0; i < count; i++)
		keys[i] = *(const struct generated_key *)intern_get(&naming->generated, i, NULL);
	qsort(keys, count, sizeof(*keys), compare_generated);
	for (size_t first = 0, end = 0; first < count; first = end) {
		for (; end < count && keys[end].process == keys[first].process; end++)
			addresses[end] = keys[end].address;
		jit_name(naming->processes, keys[first].process, naming->lexicon, addresses + first,
			 locations + first, end - first);
	}
	for (size_t i = 0; i < count; i++)
		*intern_value(&naming->generated, intern_find(&naming->generated, &keys[i],
							      sizeof(keys[i]))) = locations[i];
}

void naming_prepare(struct naming *naming, const struct tally *tally, struct profile *profile)
{
	uint64_t now = monotonic_ns();
	uint32_t last_file = 0;

	for (size_t number = 0; number < tally->keys.count; number++) {
		struct tally_entry entry = tally_entry(tally, number);

		for (size_t i = entry.key->kernel_words; i < entry.word_count; i++) {
			uint64_t value = WORD_VALUE(entry.words[i]);

			if (WORD_KIND(entry.words[i]) == WORD_ADDRESS)
				intern_add(&naming->generated,
					   &(struct generated_key){ entry.key->process, value },
					   sizeof(struct generated_key));
			if (WORD_KIND(entry.words[i]) != WORD_CODE_POINT)
				continue;
			lexicon_want(naming->lexicon, value);
			if (CODE_POINT_FILE(value) != last_file) {
				last_file = CODE_POINT_FILE(value);
				binaries_note_use(naming->processes->binaries, last_file, now);
			}
		}
	}
	lexicon_resolve(naming->lexicon);
	name_generated(naming);
	naming->importer =
		(struct importer){ .to = profile, .from = lexicon_profile(naming->lexicon) };
}

/* The label set + 1, or EXCLUDED. */
static uint64_t make_process_labels(struct naming *naming, const struct tally_key *key)
{
	AUTO_CLEAR(labels_clear) struct labels labels = {};
	struct process_facts facts;

	if (process_describe(key->process, key->process_name, key->owner, &facts, &labels) < 0)
		naming->importer.to->failed = true;
	if (naming->labeller && !naming->labeller(naming->labeller_context, &facts, &labels))
		return EXCLUDED;
	return profile_add_labels(naming->importer.to, &labels) + 1;
}

/* The label set + 1. */
static uint64_t make_thread_labels(struct naming *naming, const struct tally_key *key)
{
	struct profile *profile = naming->importer.to;
	char id[16];

	snprintf(id, sizeof(id), "%u", key->thread_id);

	const char *texts[][2] = { { LABEL_THREAD_ID, id },
				   { LABEL_THREAD, key->thread_name },
				   { LABEL_THREAD_STATE, state_name(key->state) } };
	struct profile_label labels[ARRAY_SIZE(texts)];
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (texts[i][1][0])
			labels[count++] =
				(struct profile_label){ profile_add_string(profile, texts[i][0]),
							profile_add_string(profile, texts[i][1]) };
	return profile_add_label_set(profile, labels, count) + 1;
}

/* `part` holds those of the key's fields that the labels depend on. */
static uint64_t make_once(struct naming *naming, const struct tally_key *part,
			  uint64_t (*make)(struct naming *, const struct tally_key *))
{
	int number = intern_add(&naming->label_sets, part, sizeof(*part));

	if (number < 0)
		return make(naming, part);
	uint64_t *known = intern_value(&naming->label_sets, number);

	if (!*known)
		*known = make(naming, part);
	return *known;
}

static uint64_t process_labels(struct naming *naming, const struct tally_key *key)
{
	struct tally_key part = { .process = key->process, .owner = key->owner };

	memcpy(part.process_name, key->process_name, TASK_NAME_SIZE);
	return make_once(naming, &part, make_process_labels);
}

static uint64_t thread_labels(struct naming *naming, const struct tally_key *key)
{
	struct tally_key part = { .thread_id = key->thread_id, .state = key->state };

	memcpy(part.thread_name, key->thread_name, TASK_NAME_SIZE);
	return make_once(naming, &part, make_thread_labels);
}

static uint32_t location_of(struct naming *naming, const struct tally_entry *entry, size_t position)
{
	uint64_t word = entry->words[position];
	struct generated_key key = { entry->key->process, WORD_VALUE(word) };

	/* A caller's address is that of the instruction after its call. */
	if (position < entry->key->kernel_words)
		return lexicon_kernel_location(naming->lexicon, word - (position > 0));
	if (WORD_KIND(word) == WORD_CODE_POINT)
		return lexicon_code_location(naming->lexicon, WORD_VALUE(word));
	if (WORD_KIND(word) == WORD_LOCATION)
		return WORD_VALUE(word);

	int number = intern_find(&naming->generated, &key, sizeof(key));

	return number < 0 ? 0 : *intern_value(&naming->generated, number);
}

/* How many of the first kernel frames are the sampler and what called it. */
static size_t hook_frames(struct naming *naming, const struct tally_entry *entry)
{
	const struct profile *names = naming->importer.from;
	size_t count = 0;

	for (size_t i = 0; entry->key->hooked && i < MIN(entry->key->kernel_words, DEEPEST_HOOK);
	     i++) {
		const struct profile_location *location =
			profile_location(names, location_of(naming, entry, i));
		const char *name = profile_string(
			names, profile_function(names, location->lines[0].function)->name);

		if (text_after(name, "bpf_trace_run") || text_after(name, "__bpf_trace_") ||
		    text_after(name, "__traceiter_"))
			count = i + 1;
	}
	return count;
}

static uint32_t mark_location(struct profile *profile, enum walk_stop stop)
{
	char name[64];

	snprintf(name, sizeof(name), INCOMPLETE_PREFIX "%s]", stop_reason(stop));
	for (char *letter = name; (letter = strchr(letter, '_'));)
		*letter = ' ';
	return profile_add_frame(profile, FRAME_MARK, name);
}

bool naming_convert(struct naming *naming, const struct tally_entry *entry, bool with_stack,
		    struct named_entry *named)
{
	struct profile *profile = naming->importer.to;
	uint64_t labels = process_labels(naming, entry->key);
	enum walk_stop stop = with_stack ? entry->key->stop : STOP_MEMORY_LIMIT;
	uint32_t locations[MAX_KERNEL_FRAMES + MAX_FRAMES + 1];
	size_t count = 0;

	if (labels == EXCLUDED)
		return false;
	*named = (struct named_entry){};
	for (size_t i = hook_frames(naming, entry); with_stack && i < entry->word_count; i++) {
		uint32_t location = location_of(naming, entry, i);

		named->unnamed_frames += profile_location(naming->importer.from, location)->unnamed;
		locations[count++] = import_location(&naming->importer, location);
	}
	named->frames = count;
	if (stop_reason(stop))
		locations[count++] = mark_location(profile, stop);
	named->sample = (struct profile_sample){
		.stack = profile_add_stack(profile, locations, count),
		.process = labels - 1,
		.thread = with_stack ? thread_labels(naming, entry->key) - 1 : 0,
		.count = entry->total->count,
		.value = entry->total->value,
	};
	return true;
}

void naming_clear(struct naming *naming)
{
	intern_clear(&naming->generated);
	intern_clear(&naming->label_sets);
	importer_clear(&naming->importer);
}
