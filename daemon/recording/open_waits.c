#include "recording/open_waits.h"

#include "base/array.h"
#include "events/source.h"
#include "process/family.h"

struct wait {
	uint32_t thread_id;
	enum thread_state state;
	uint64_t since_ns, counted_ns;
	double head_factor; /* 0 when the scan found it */
	struct site *site;
};

static void free_wait(void *wait)
{
	if (wait)
		((struct wait *)wait)->site->references--;
	free(wait);
}

static void accrue(struct wait *wait, uint64_t until_ns, enum thread_state state)
{
	if (until_ns <= wait->counted_ns)
		return;
	uint64_t head_end = MIN(MAX(wait->since_ns + WAIT_HEAD_NS, wait->counted_ns), until_ns);

	wait->site->waited[state].value +=
		(int64_t)((double)(head_end - wait->counted_ns) * wait->head_factor +
			  (double)(until_ns - head_end));
	wait->counted_ns = until_ns;
}

void open_waits_begin(struct open_waits *waits, const struct sample_record *sample,
		      struct site *site)
{
	struct wait *wait = malloc(sizeof(*wait));

	/* One that is still here has lost its end to a full ring. */
	free_wait(hashmap_remove(&waits->by_thread, &sample->thread_id, sizeof(sample->thread_id)));
	if (!wait)
		return;
	*wait = (struct wait){ sample->thread_id,
			       sample->state,
			       sample->address,
			       MAX(sample->address, waits->counted_from_ns),
			       (double)sample->value / (double)MAX(sample->size, 1),
			       site };
	site->references++;
	site->waited[wait->state].count += (int64_t)wait->head_factor;
	if (hashmap_put(&waits->by_thread, &wait->thread_id, sizeof(wait->thread_id), wait) < 0)
		free_wait(wait);
}

void open_waits_end(struct open_waits *waits, const struct wait_end_record *record)
{
	struct wait *wait =
		hashmap_get(&waits->by_thread, &record->thread_id, sizeof(record->thread_id));
	uint64_t end = record->header.time_ns;

	if (!wait || (record->since_ns && wait->since_ns != record->since_ns))
		return;
	accrue(wait, MIN(record->woken_ns ?: end, end), wait->state);
	accrue(wait, end, STATE_RUNNABLE);

	/* The scan finds a short tail only by chance, and it stands for those that were missed. */
	uint64_t tail = end - MIN(end, wait->since_ns + WAIT_HEAD_NS);

	if (wait->head_factor == 0 && tail && tail < TEND_PERIOD_NS)
		wait->site->waited[wait->state].value += (int64_t)(TEND_PERIOD_NS - tail);
	free_wait(hashmap_remove(&waits->by_thread, &record->thread_id, sizeof(record->thread_id)));
}

void open_waits_accrue(struct open_waits *waits, uint64_t now_ns)
{
	struct wait *wait;

	HASHMAP_FOR_EACH(wait, &waits->by_thread) {
		accrue(wait, now_ns, wait->state);
		/* Its end was lost to a full ring. */
		if (process_is_gone((pid_t)wait->thread_id))
			free_wait(hashmap_remove(&waits->by_thread, &wait->thread_id,
						 sizeof(wait->thread_id)));
	}
}

void open_waits_clear(struct open_waits *waits)
{
	hashmap_clear(&waits->by_thread, free_wait);
}
