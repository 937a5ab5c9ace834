/* The sampled memory that processes still hold, for one live view. */
#pragma once

#include "recording/sites.h"

/* A zeroed struct holds nothing. */
struct holdings {
	struct hashmap owners;  /* by PID */
	struct hashmap pending; /* by thread: a sample that awaits its address */
	/* Told of each block whose process has gone without releasing it; may be NULL. */
	void (*forget)(void *context, uint32_t host_pid, uint64_t address);
	void *context;
	size_t count;
	uint64_t refused; /* for want of room */
};

void holdings_add_sample(struct holdings *holdings, const struct sample_record *sample,
			 struct site *site);
/* Takes a RECORD_HOLD or a RECORD_RELEASE. */
void holdings_change(struct holdings *holdings, const struct memory_record *record);
/* What a process held at its end is reported once, and then dropped by this.
 */
void holdings_drop_ended(struct holdings *holdings);
void holdings_clear(struct holdings *holdings);
