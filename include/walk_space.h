/* Everything that one walk works on, in the kernel or on the cold path. */
#pragma once

#include "record.h"

struct code_mapping {
	__u64 start, end;
	__u64 point; /* the code point of `start` */
	__u32 kind;  /* enum code_kind */
	__u32 runtime;
};

/* What user space has said of the process. */
enum runtime_knowledge {
	RUNTIME_UNASKED,
	RUNTIME_ABSENT,
	RUNTIME_SEEN,
};

struct walk_space {
	struct walk walk;
	struct code_mapping mapping; /* of the current frame */
	__u32 knowledge;             /* enum runtime_knowledge */
	__u32 in_runtime;            /* a runtime's step is running */
	__u32 frame_count, frame_limit;
	struct sample_record sample;
	__u64 words[MAX_STACK_WORDS];
};
