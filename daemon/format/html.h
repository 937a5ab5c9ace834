/* The flame graph: one document, built from page/, that needs no other file. */
#pragma once

#include "format/format.h"

/* With the profile, and any base, inside it. */
int html_write(const struct profile *profile, const struct format_options *options,
	       struct buffer *out);
/* With no profile inside it, so that it asks the daemon that served it. */
void html_write_live_page(struct buffer *out);
