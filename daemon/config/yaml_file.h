#pragma once

#include "config/settings.h"

#define YAML_FILE_MAX_BYTES (1 << 20)

/* Puts what the text says over `settings`. The problem starts with "NAME:LINE: ". */
int yaml_file_apply(struct settings *settings, const char *name, const void *text, size_t size,
		    struct problem *problem);
