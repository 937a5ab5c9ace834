/* Where threads wait; see bpf/waits.bpf.c. */
#include "base/array.h"
#include "events/sources.h"
#include "waits.skel.h"

#define MAX_THREADS 32768
/* Waits this much shorter than a tick are all kept, while they are few. */
#define WAITS_PER_TICK 100
/* A scan stops at half a ring, and is repeated. */
#define MAX_SCANS 32
#define RECORDS_OF_A_FULL_SCAN 256

static const char *const programs[] = { "on_wakeup", "on_switch", "scan", NULL };

static int load(struct source *source, struct sampler_options *options, struct problem *problem)
{
	source->period = MAX(SECOND_NS / source->frequency / WAITS_PER_TICK, 1);

	int r = source_open(source, options, waits_bpf__elf_bytes, programs, problem);

	if (r < 0)
		return r;
	bpf_map__set_max_entries(sampler_map(source->sampler, "threads"), MAX_THREADS);
	return sampler_load(source->sampler, problem);
}

static void scan(struct source *source)
{
	AUTO_CLEAR(buffer_clear) struct buffer nothing = {};

	for (int i = 0; i < MAX_SCANS; i++) {
		sampler_drain(source->sampler);
		if (sampler_iterate(source->sampler, &nothing) < 0 ||
		    sampler_drain(source->sampler) < RECORDS_OF_A_FULL_SCAN)
			return;
	}
}

static int start(struct source *source, struct problem *problem)
{
	int r = source_attach(source, programs, problem);

	if (r == 0)
		scan(source);
	return r;
}

const struct source_type wait_source = {
	.load = load,
	.start = start,
	.tend = scan,
	.gives_waits = true,
};
