/* A recording whose samples carry workloads' labels and obey the operator's rules. */
#pragma once

#include "agent/engine.h"

struct session {
	struct recording *recording;
	struct engine *engine;
	struct workload_filter *filter;
};

/*
 * PIDs, events and a rate in `given` are used as they are; what it leaves empty comes from the
 * settings, and with no PID so does the whole selection. A `lasting` session also takes in units
 * and pods that start later. -EINVAL means bad usage.
 */
int session_start(struct engine *engine, const struct settings *settings,
		  const struct recording_options *given, bool lasting, struct session **out,
		  struct problem *problem);
void session_free(struct session *session);
DEFINE_CLEANUP(struct session, session_free)

/* Whether the two ask for the same processes, events and rate. */
bool session_settings_equal(const struct settings *a, const struct settings *b);
/* Points into the settings. */
struct workload_selection session_selection(const struct settings *settings);
/* The PID at a position of the settings' list. */
pid_t session_selected_pid(const struct settings *settings, size_t index);
