/* Folded stacks: "process;root;...;leaf value", one stack a line. */
#pragma once

#include "format/format.h"

format_writer folded_write;
/* `event` is what the values count. -EBADMSG names the first line that is not a stack. */
int folded_read(const char *text, size_t size, const char *event, struct profile **out,
		struct problem *problem);
