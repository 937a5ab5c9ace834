#include "recording/sites.h"

#include "base/array.h"

#define MAX_SITES 131072

struct site *sites_get(struct sites *sites, size_t entry, unsigned source)
{
	if ((!sites->profile && profile_new(&sites->profile) < 0) ||
	    ARRAY_RESERVE(sites->by_entry, sites->entry_capacity, entry + 1) < 0)
		return NULL;
	if (!sites->by_entry[entry] && sites->count < MAX_SITES &&
	    (sites->by_entry[entry] = malloc(sizeof(struct site)))) {
		*sites->by_entry[entry] = (struct site){ .source = source, .next = sites->first };
		sites->first = sites->by_entry[entry];
		sites->count++;
	}
	return sites->by_entry[entry];
}

static struct profile_sample imported(struct importer *importer,
				      const struct profile_sample *sample)
{
	return (struct profile_sample){ .stack = import_stack(importer, sample->stack),
					.process = import_label_set(importer, sample->process),
					.thread = import_label_set(importer, sample->thread) };
}

void sites_name(struct sites *sites, size_t entry, struct importer *from_profile,
		const struct profile_sample *sample)
{
	struct site *site = entry < sites->entry_capacity ? sites->by_entry[entry] : NULL;

	if (!site)
		return;
	from_profile->to = sites->profile;
	site->sample = imported(from_profile, sample);
	site->named = true;
}

void sites_forget_entries(struct sites *sites)
{
	free(TAKE_PTR(sites->by_entry));
	sites->entry_capacity = 0;
}

static uint32_t with_state(struct profile *profile, uint32_t set, enum thread_state state)
{
	struct profile_label labels[LABELS_MAX];
	size_t count;
	const struct profile_label *old = profile_label_set(profile, set, &count);

	memcpy(labels, old, count * sizeof(*old));
	labels[count] = (struct profile_label){ profile_add_string(profile, LABEL_THREAD_STATE),
						profile_add_string(profile, state_name(state)) };
	return profile_add_label_set(profile, labels, count + 1);
}

static void report(struct importer *importer, const struct site *site, struct amount amount,
		   uint32_t events, enum thread_state state)
{
	if (!events || amount.value <= 0 || !site->named)
		return;
	struct profile_sample sample = imported(importer, &site->sample);

	sample.value = amount.value;
	sample.count = MAX(amount.count, 1);
	if (state != STATE_UNSAID)
		sample.thread = with_state(importer->to, sample.thread, state);
	for (sample.event = 0; events >> sample.event; sample.event++)
		if (events >> sample.event & 1)
			profile_add_sample(importer->to, &sample);
}

void sites_report(struct sites *sites, struct profile *profile, const uint32_t *live_events,
		  const uint32_t *wait_events)
{
	AUTO_CLEAR(importer_clear)
	struct importer importer = { .to = profile, .from = sites->profile };

	for (struct site *site = sites->first; site; site = site->next) {
		report(&importer, site, site->live, live_events[site->source], STATE_UNSAID);
		for (enum thread_state state = 0; state < STATE_COUNT; state++)
			report(&importer, site, TAKE(site->waited[state], (struct amount){}),
			       wait_events[site->source], state);
	}
}

void sites_compact(struct sites *sites)
{
	AUTO_CLEAR(importer_clear) struct importer importer = { .from = sites->profile };

	if (!sites->first || profile_new(&importer.to) < 0)
		return;
	for (struct site **link = &sites->first, *site; (site = *link);) {
		if (site->references) {
			site->sample = imported(&importer, &site->sample);
			link = &site->next;
			continue;
		}
		*link = site->next;
		sites->count--;
		free(site);
	}
	profile_free(sites->profile);
	sites->profile = importer.to;
}

void sites_clear(struct sites *sites)
{
	for (struct site *site = sites->first, *next; site; site = next) {
		next = site->next;
		free(site);
	}
	free(sites->by_entry);
	profile_free(sites->profile);
	*sites = (struct sites){};
}
