/* Reads the answer that the inspector would send for a frame. */
#pragma once

#include "inspector/frame_names.h"

/* The function of the first line, which follows that line's number; or "". */
static inline const char *first_function(const struct frame_names *names)
{
	return names->count ? buffer_text(&names->lines) + sizeof(uint32_t) : "";
}
