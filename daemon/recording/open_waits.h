/* The sampled waits that have not ended. bpf/waits.bpf.c explains their weights. */
#pragma once

#include "recording/sites.h"

/* A zeroed struct holds none. */
struct open_waits {
	struct hashmap by_thread;
	uint64_t counted_from_ns; /* the recording's start */
};

void open_waits_begin(struct open_waits *waits, const struct sample_record *sample,
		      struct site *site);
void open_waits_end(struct open_waits *waits, const struct wait_end_record *record);
/* Gives the sites what has been waited up to now. */
void open_waits_accrue(struct open_waits *waits, uint64_t now_ns);
void open_waits_clear(struct open_waits *waits);
