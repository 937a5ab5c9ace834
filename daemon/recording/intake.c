/* A sample's way from the ring to the recording's profile. */
#include <sys/epoll.h>

#include "base/array.h"
#include "recording/internal.h"

#define KEPT_QUEUE_BYTES (512 * 1024UL)
/* Samples can arrive as fast as they are finished; the lock must still be let go. */
#define MAX_ROUNDS 8
/* About as long as a new program takes to load its libraries. */
#define EAGERNESS_NS (200 * MILLISECOND_NS)

struct queued {
	uint32_t size, source; /* the record follows, padded to 8 bytes */
};

/* Recordings split a budget evenly. */
static size_t share_of(const struct profiler *profiler, size_t budget)
{
	return budget / MAX(profiler->recording_count, 1);
}

static bool enqueue(struct buffer *queue, size_t limit, unsigned source, const void *record,
		    size_t size)
{
	size_t padded = sizeof(struct queued) + roundup(size, 8);
	struct queued *entry = queue->size + padded <= limit ? buffer_extend(queue, padded) : NULL;

	if (entry) {
		*entry = (struct queued){ size, source };
		memcpy(entry + 1, record, size);
	}
	return entry;
}

static const struct queued *next_queued(const struct buffer *queue, size_t *position)
{
	if (*position >= queue->size)
		return NULL;
	const struct queued *entry = (const void *)(queue->data + *position);

	*position += sizeof(*entry) + roundup(entry->size, 8);
	return entry;
}

void intake_receive(void *fed_source, const void *record, size_t size)
{
	struct fed_source *fed = fed_source;
	struct recording *recording = fed->recording;
	struct profiler *profiler = recording->profiler;
	const struct record_header *header = record;
	const struct sample_record *sample = record;

	if (header->type == RECORD_POKE)
		fed->source.eager_until_ns = monotonic_ns() + EAGERNESS_NS;
	/* These must keep their order with the samples, and have room that samples cannot take. */
	if (header->type >= RECORD_HOLD && header->type <= RECORD_WAIT_END)
		enqueue(&recording->arrived, 2 * share_of(profiler, profiler->budget.queue),
			fed - recording->sources, record, size);
	if (header->type >= RECORD_HOLD)
		return;

	struct process *process = processes_get(&profiler->processes, header);

	if (header->type == RECORD_FACTS && process)
		process_take_facts(process, record);
	if (header->type == RECORD_MAPPINGS && process)
		process_take_mappings(process, record);
	if (header->type != RECORD_SAMPLE)
		return;
	if (!process || !sample_is_sound(sample, size)) {
		recording->lost[LOSS_NO_MEMORY]++;
		return;
	}
	if (!process->superseded)
		process->threads[0] = (pid_t)sample->thread_id;
	if (sample->stop == STOP_COLD) {
		recording->cold++;
		sample_secure_files(&profiler->processes, process, sample);
	}
	if (!enqueue(&recording->arrived, share_of(profiler, profiler->budget.queue),
		     fed - recording->sources, record, size))
		recording->lost[LOSS_QUEUE_FULL]++;
}

void intake_drain(void *context)
{
	struct profiler *profiler = context;
	struct epoll_event events[MAX_SOURCES];

	/* Takes the wake-ups that this drain answers. */
	epoll_wait(profiler->epoll_fd, events, ARRAY_SIZE(events), 0);
	for (size_t i = 0; i < profiler->recording_count; i++)
		for (size_t j = 0; j < profiler->recordings[i]->source_count; j++)
			sampler_drain(profiler->recordings[i]->sources[j].source.sampler);
}

/* For a sample whose weight depends on what happens after it. */
static void follow(struct fed_source *fed, const struct sample_record *sample, size_t tally_entry)
{
	struct recording *recording = fed->recording;
	const struct composed_stack *stack = &recording->profiler->finisher.stack;
	struct site *site = sites_get(&recording->sites, tally_entry, fed - recording->sources);

	if (!site)
		fed->holdings.refused++;
	else if (sample->flags & SAMPLE_WAIT)
		open_waits_begin(&recording->waits, sample, site);
	else
		holdings_add_sample(&fed->holdings, sample, site);
	if (sample->flags & SAMPLE_NEEDS_RETURN_PROBE && !recording->stopped && stack->count > 1 &&
	    WORD_KIND(stack->words[1]) == WORD_CODE_POINT)
		fed->source.plan.type->probe_return(&fed->source, (pid_t)sample->header.process.pid,
						    WORD_VALUE(stack->words[1]));
}

static void finish_sample(struct fed_source *fed, const struct queued *entry, bool last_chance)
{
	struct recording *recording = fed->recording;
	struct profiler *profiler = recording->profiler;
	struct finisher *finisher = &profiler->finisher;
	const struct sample_record *sample = (const void *)(entry + 1);
	struct process *process = processes_get(&profiler->processes, &sample->header);
	bool followed = fed->wait_events || fed->live_events;

	/* One that is followed cannot wait for a file, or its end would pass it. */
	if (process && !sample_finish(finisher, process, sample, last_chance || followed)) {
		if (enqueue(&recording->waiting, share_of(profiler, profiler->budget.queue),
			    entry->source, sample, entry->size))
			return;
		sample_finish(finisher, process, sample, true);
	}

	int number = process ? tally_add(&recording->tally, process, entry->source, sample,
					 &finisher->stack)
			     : -ENOMEM;

	if (number < 0)
		recording->lost[LOSS_NO_MEMORY]++;
	else if (followed)
		follow(fed, sample, number);
	/* A run of cold samples takes long enough for a ring to fill. */
	if (sample->stop == STOP_COLD)
		intake_drain(profiler);
}

static void finish(struct recording *recording, const struct queued *entry, bool last_chance)
{
	struct fed_source *fed = &recording->sources[entry->source];
	const struct record_header *header = (const void *)(entry + 1);

	if (header->type == RECORD_SAMPLE)
		finish_sample(fed, entry, last_chance);
	else if (header->type == RECORD_WAIT_END)
		open_waits_end(&recording->waits, (const void *)header);
	else
		holdings_change(&fed->holdings, (const void *)header);
}

/* The queue is taken aside, since more arrives whenever the inspector is asked. */
static void finish_all(struct recording *recording, struct buffer *queue, bool last_chance)
{
	struct buffer taken = TAKE(*queue, (struct buffer){});
	size_t position = 0;

	for (const struct queued *entry; (entry = next_queued(&taken, &position));)
		finish(recording, entry, last_chance);
	if (queue->data || taken.capacity > KEPT_QUEUE_BYTES) {
		buffer_clear(&taken);
		return;
	}
	buffer_truncate(&taken, 0);
	*queue = taken;
}

void intake_work(struct profiler *profiler)
{
	bool busy = true;

	for (int round = 0; round < MAX_ROUNDS && busy; round++) {
		busy = false;
		for (size_t i = 0; i < profiler->recording_count; i++) {
			struct recording *recording = profiler->recordings[i];

			busy |= recording->arrived.size > 0;
			if (recording->arrived.size)
				finish_all(recording, &recording->arrived, false);
		}
	}
}

static void store(struct recording *recording, struct naming *naming, struct importer *to_sites,
		  size_t number)
{
	struct tally_entry entry = tally_entry(&recording->tally, number);
	bool has_room = profile_memory(recording->profile) <
			share_of(recording->profiler, recording->profiler->budget.profile);
	uint64_t samples = entry.total->samples;
	struct named_entry named;

	if (!naming_convert(naming, &entry, has_room, &named)) {
		recording->lost[LOSS_EXCLUDED] += samples;
		return;
	}
	for (size_t event = 0; event < recording->event_count; event++) {
		named.sample.event = event;
		if (recording->sources[entry.key->source].events & 1U << event)
			profile_add_sample(recording->profile, &named.sample);
	}
	if (recording->profile->failed) {
		recording->lost[LOSS_NO_MEMORY] += samples;
		return;
	}
	sites_name(&recording->sites, number, to_sites, &named.sample);
	recording->stored += samples;
	recording->incomplete[has_room ? entry.key->stop : STOP_MEMORY_LIMIT] += samples;
	recording->frames += named.frames * samples;
	recording->unnamed_frames += named.unnamed_frames * samples;
}

static void name_tally(struct recording *recording)
{
	struct profiler *profiler = recording->profiler;
	AUTO_CLEAR(naming_clear)
	struct naming naming = { &profiler->processes, profiler->lexicon, recording->labeller,
				 recording->labeller_context };

	AUTO_CLEAR(importer_clear) struct importer to_sites = { .from = recording->profile };

	finish_all(recording, &recording->waiting, true);
	naming_prepare(&naming, &recording->tally, recording->profile);
	for (size_t i = 0; i < recording->tally.keys.count; i++)
		store(recording, &naming, &to_sites, i);
	sites_forget_entries(&recording->sites);
	tally_clear(&recording->tally);
}

static void report_sites(struct recording *recording, bool with_live)
{
	uint32_t live_events[MAX_SOURCES] = {}, wait_events[MAX_SOURCES] = {};

	for (size_t i = 0; i < recording->source_count; i++) {
		live_events[i] = with_live ? recording->sources[i].live_events : 0;
		wait_events[i] = recording->sources[i].wait_events;
	}
	sites_report(&recording->sites, recording->profile, live_events, wait_events);
}

void intake_settle(struct recording *recording)
{
	name_tally(recording);
	report_sites(recording, false);
	sites_compact(&recording->sites);
}

void intake_conclude(struct recording *recording, uint64_t end_ns)
{
	name_tally(recording);
	open_waits_accrue(&recording->waits, end_ns);
	report_sites(recording, true);
	for (size_t i = 0; i < recording->source_count; i++)
		holdings_drop_ended(&recording->sources[i].holdings);
	sites_compact(&recording->sites);
}
