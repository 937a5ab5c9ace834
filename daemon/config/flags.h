/* The command line, split by the table of settings. */
#pragma once

#include "config/settings.h"

struct flags {
	struct flag {
		const struct field *field;
		const char *value;
	} *items;
	size_t count, capacity;
};

/* The values point into `arguments`. For `record`, the first operand ends the options. */
int flags_parse(enum command_id command, char *const *arguments, struct flags *flags,
		struct text_list *operands, struct problem *problem);
void flags_clear(struct flags *flags);
/* Adds a line for each flag of the command. */
void flags_describe(enum command_id command, struct buffer *out);
/* The value before anything sets it, or NULL. */
const char *flags_default(enum command_id command, const struct field *field);
