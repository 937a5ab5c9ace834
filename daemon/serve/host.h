/* What the routes need of the daemon. Every call can come from any thread. */
#pragma once

#include <jansson.h>

#include "config/settings.h"
#include "recording/recording.h"

struct server_host {
	void *context;
	/* A new reference to everything that `status --json` shows to root. */
	json_t *(*status)(void *context);
	/* With no PID in the options, of what the daemon itself samples. */
	int (*start_recording)(void *context, const struct recording_options *options,
			       struct recording **recording, void **handle,
			       struct problem *problem);
	void (*end_recording)(void *handle);
};
