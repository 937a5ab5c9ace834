/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Writes a record to a sampler's ring, and wakes its daemon, just as the sampler does. */
#include "sample.h"

/* No record is longer than the space in which a sampler builds it. */
DEFINE_MAP(staged, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, __u32, struct scratch);

SEC("raw_tp")
int send_staged(__u64 *arguments)
{
	void *record = array_at(&staged, 0);
	__u64 size = arguments[0];

	WALK_OPAQUE(size);
	return !record || size > sizeof(struct scratch) ||
	       ring_send(record, size, arguments[1] != 0);
}
