/* Settings back into words. No credential is ever shown. */
#pragma once

#include "config/settings.h"

/* Adds YAML, with a comment on each value that does not come from the defaults. */
void settings_show(const struct settings *settings, struct buffer *out);
/* Adds the keys that differ but only take effect at a start, joined by commas. */
void settings_show_needing_restart(const struct settings *old, const struct settings *new,
				   struct buffer *out);
