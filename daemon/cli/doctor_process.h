/* `hostprof doctor -p`: what a profile of a process would lack, and why. */
#pragma once

#include "agent/engine.h"
#include "doctor/finding.h"

/* With an engine that has not started, it tells what /proc shows. */
void doctor_check_processes(struct engine *engine, const struct settings *settings,
			    const struct finding_sink *sink);
