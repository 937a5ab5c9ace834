/* What a backend's answer means. The answer is untrusted. */
#pragma once

#include "base/buffer.h"

/* Missing texts are NULL. */
struct answer {
	bool is_grpc, is_otlp;
	long http_status;
	const char *content_type;
	const char *grpc_status, *grpc_message, *grpc_details;
	const void *body;
	size_t body_size;
};

enum outcome {
	OUTCOME_ACCEPTED,
	OUTCOME_TRY_LATER,
	OUTCOME_SERVER_FAULT, /* which this very request may cause: try it a few times only */
	OUTCOME_TOO_LARGE,
	OUTCOME_UNAUTHORIZED,
	OUTCOME_REFUSED,
};

struct verdict {
	enum outcome outcome;
	long code;            /* the HTTP or gRPC status */
	uint64_t wait_ns;     /* that the server asked for */
	struct buffer reason; /* printable; empty after a plain success */
};

void answer_judge(const struct answer *answer, struct verdict *verdict);
void verdict_clear(struct verdict *verdict);
