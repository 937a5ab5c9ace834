#pragma once

#include "config/settings.h"

/* False when this process has none of the capabilities that loading a sampler needs. */
bool privileges_might_suffice(void);
/* Gives up what a running daemon never uses. Each thread has its own, so call before any starts. */
int privileges_drop(const struct settings *settings);
