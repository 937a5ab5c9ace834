/* The body of /v1/stream: frames, each of which is this header and then its content. */
#pragma once

#include <stdint.h>

#define STREAM_MAX_FRAME (256U << 20)

enum stream_frame_kind {
	STREAM_STARTED = 1, /* empty: sampling has begun */
	STREAM_PROFILE,     /* a batch, with the samples since the last one */
	STREAM_ENDED,       /* JSON: the recording's status; the last frame */
};

struct stream_frame {
	uint32_t kind, size;
};
