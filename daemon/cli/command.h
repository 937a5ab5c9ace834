/* The commands. Each gives the program's exit status. */
#pragma once

#include "config/settings.h"

#define EXIT_USAGE 2

int command_config(const struct settings *settings);
int command_doctor(const struct settings *settings);
int command_record(const struct settings *settings);
int command_report(const struct settings *settings);
int command_run(const struct settings *settings);
int command_status(const struct settings *settings);
int command_top(const struct settings *settings);

/* Reports the problem. Gives EXIT_USAGE for -EINVAL from anything but the kernel, else 1. */
int command_fail(const struct problem *problem);
/* Writes to the standard output, and gives an exit status. */
int command_print(const struct buffer *text);
