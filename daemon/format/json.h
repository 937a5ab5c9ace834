/* The compact JSON that the page reads; page/stacks.js describes its fields. */
#pragma once

#include "format/format.h"

/* The text holds no '<', so it is safe inside an HTML script element. */
int json_write(const struct profile *profile, const struct format_options *options,
	       struct buffer *out);
