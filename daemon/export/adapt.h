/* Fits a profile's labels and stacks to a backend, in place, so that nothing else is copied. */
#pragma once

#include "export/backend.h"

/* Leaves the samples sorted by compare_samples() and distinct. No sample can be added after it. */
int adapt_profile(struct profile *profile, const struct backend_settings *settings);
/* Equal for settings under which a batch's samples come out in the same order. */
uint32_t adapt_layout(const struct backend_settings *settings);
