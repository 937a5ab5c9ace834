/* Checks the inspector's names, and turns them into locations. */
#pragma once

#include "base/reader.h"
#include "profile/profile.h"

struct answered_frame {
	struct profile_location location; /* with no lines when the frame has no name */
	uint64_t function_start;
	bool hidden;
};

/* Reads one frame, adding its functions to `profile`. -EBADMSG when the answer is malformed. */
int answer_read_frame(struct reader *answer, struct profile *profile, struct answered_frame *frame);
