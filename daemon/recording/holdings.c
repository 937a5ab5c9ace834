#include "recording/holdings.h"

#include <search.h>

#include "process/family.h"

#define MAX_HOLDINGS 262144
#define MAX_PENDING 16384

struct holding {
	uint64_t start, end;
	struct amount amount;
	struct site *site;
};

struct owner {
	struct process_key key;
	uint32_t host_pid;
	void *tree; /* of holdings, which never overlap */
};

/* Ranges that overlap are equal, so a search finds one that a release touches. */
static int compare_ranges(const void *left, const void *right)
{
	const struct holding *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

static void count_in(struct holdings *holdings, const struct holding *holding, int sign)
{
	holding->site->live.value += sign * holding->amount.value;
	holding->site->live.count += sign * holding->amount.count;
	holding->site->references += sign;
	holdings->count += sign;
}

static void insert(struct holdings *holdings, struct owner *owner, const struct holding *holding)
{
	struct holding *copy = holdings->count < MAX_HOLDINGS ? malloc(sizeof(*copy)) : NULL;

	if (copy)
		*copy = *holding;
	if (copy && tsearch(copy, &owner->tree, compare_ranges)) {
		count_in(holdings, holding, 1);
		return;
	}
	free(copy);
	holdings->refused++;
}

static void insert_part(struct holdings *holdings, struct owner *owner, const struct holding *whole,
			uint64_t start, uint64_t end)
{
	struct holding part = { start, end, whole->amount, whole->site };

	if (start >= end)
		return;
	part.amount.value = (int64_t)((double)whole->amount.value * (double)(end - start) /
				      (double)(whole->end - whole->start));
	insert(holdings, owner, &part);
}

static struct holding take_out(struct holdings *holdings, struct owner *owner,
			       struct holding *holding)
{
	struct holding taken = *holding;

	tdelete(holding, &owner->tree, compare_ranges);
	count_in(holdings, holding, -1);
	free(holding);
	return taken;
}

static void release(struct holdings *holdings, struct owner *owner, uint64_t start, uint64_t end)
{
	struct holding range = { .start = start, .end = end };

	for (struct holding **found;
	     start < end && (found = tfind(&range, &owner->tree, compare_ranges));) {
		struct holding old = take_out(holdings, owner, *found);

		insert_part(holdings, owner, &old, old.start, start);
		insert_part(holdings, owner, &old, end, old.end);
	}
}

static void abandon(struct holdings *holdings, struct owner *owner)
{
	while (owner->tree) {
		struct holding old = take_out(holdings, owner, *(struct holding **)owner->tree);

		if (holdings->forget)
			holdings->forget(holdings->context, owner->host_pid, old.start);
	}
}

/* The owner of the record's memory. A new program in the process ends what the old one held. */
static struct owner *owner_of(struct holdings *holdings, const struct record_header *header,
			      bool add)
{
	struct owner *owner =
		hashmap_get(&holdings->owners, &header->process.pid, sizeof(uint32_t));

	if (!owner && add && (owner = calloc(1, sizeof(*owner))) &&
	    hashmap_put(&holdings->owners, &header->process.pid, sizeof(uint32_t), owner) < 0)
		free(TAKE_PTR(owner));
	if (owner && memcmp(&owner->key, &header->process, sizeof(owner->key)) != 0) {
		abandon(holdings, owner);
		*owner = (struct owner){ header->process, header->host_pid, NULL };
	}
	return owner;
}

static void hold(struct holdings *holdings, const struct record_header *header,
		 const struct holding *holding)
{
	struct owner *owner = owner_of(holdings, header, true);

	if (!owner || holding->start >= holding->end)
		return;
	release(holdings, owner, holding->start, holding->end);
	insert(holdings, owner, holding);
}

static void free_pending(void *pending)
{
	if (pending)
		((struct holding *)pending)->site->references--;
	free(pending);
}

void holdings_add_sample(struct holdings *holdings, const struct sample_record *sample,
			 struct site *site)
{
	struct holding holding = { sample->address,
				   sample->address + sample->size,
				   { (int64_t)sample->live_value, (int64_t)sample->count },
				   site };

	if (!(sample->flags & SAMPLE_AWAITS_ADDRESS)) {
		hold(holdings, &sample->header, &holding);
		return;
	}
	free_pending(
		hashmap_remove(&holdings->pending, &sample->thread_id, sizeof(sample->thread_id)));
	/* Calls that failed, in threads that ended, are all that can gather here. */
	if (holdings->pending.count >= MAX_PENDING)
		hashmap_clear(&holdings->pending, free_pending);

	struct holding *pending = malloc(sizeof(*pending));

	if (!pending)
		return;
	*pending = holding;
	site->references++;
	if (hashmap_put(&holdings->pending, &sample->thread_id, sizeof(sample->thread_id),
			pending) < 0)
		free_pending(pending);
}

void holdings_change(struct holdings *holdings, const struct memory_record *record)
{
	if (record->header.type == RECORD_RELEASE) {
		struct owner *owner = owner_of(holdings, &record->header, false);

		if (owner)
			release(holdings, owner, record->address, record->address + record->size);
		return;
	}

	struct holding *pending =
		hashmap_remove(&holdings->pending, &record->thread_id, sizeof(record->thread_id));

	if (pending)
		hold(holdings, &record->header,
		     &(struct holding){ record->address, record->address + record->size,
					pending->amount, pending->site });
	free_pending(pending);
}

static void drop_owner(struct holdings *holdings, struct owner *owner)
{
	abandon(holdings, owner);
	hashmap_remove(&holdings->owners, &owner->key.pid, sizeof(uint32_t));
	free(owner);
}

void holdings_drop_ended(struct holdings *holdings)
{
	struct owner *owner;

	HASHMAP_FOR_EACH(owner, &holdings->owners)
		if (!owner->tree || process_is_gone((pid_t)owner->key.pid))
			drop_owner(holdings, owner);
}

void holdings_clear(struct holdings *holdings)
{
	struct owner *owner;

	holdings->forget = NULL;
	HASHMAP_FOR_EACH(owner, &holdings->owners)
		drop_owner(holdings, owner);
	hashmap_clear(&holdings->owners, NULL);
	hashmap_clear(&holdings->pending, free_pending);
}
