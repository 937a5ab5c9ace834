/* One typed member of a struct, as a row of a table: read from text, and printed back. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/problem.h"
#include "base/text_list.h"

enum field_type {
	FIELD_BOOL,     /* bool */
	FIELD_COUNT,    /* uint64_t */
	FIELD_DURATION, /* uint64_t, nanoseconds */
	FIELD_SIZE,     /* uint64_t, bytes */
	FIELD_PERCENT,  /* double */
	FIELD_CHOICE,   /* int, a position in `choices` */
	FIELD_TEXT,     /* char *, NULL when empty */
	FIELD_LIST,     /* struct text_list */
	FIELD_PAIRS,    /* struct text_list of "KEY=VALUE"; a mapping in the file */
	/* These have code of their own wherever they are read. */
	FIELD_HEADERS,
	FIELD_BACKENDS,
	FIELD_RULES,
	FIELD_BACKEND_URL,
	FIELD_BACKEND_OPTION,
	FIELD_ASSIGNMENT,
};

enum field_trait {
	FIELD_ZERO_IS_OFF = 1 << 0, /* 0, "off" and "none" are allowed below the minimum */
	FIELD_IS_URL = 1 << 1,      /* may hold a password */
	FIELD_NEEDS_RESTART = 1 << 2,
	FIELD_DAEMON_ONLY = 1 << 3, /* what the file says of it is for the daemon alone */
	FIELD_FLAG_CLEARS = 1 << 4, /* its flag, "--no-...", sets it to false */
	FIELD_IS_WORD = 1 << 5,     /* kept in lower case */
	FIELD_DOCTOR_TOO = 1 << 6,  /* daemon only, but the doctor needs it to explain the daemon */
};

struct field {
	const char *key; /* in the file, with dots for nesting; NULL when there is only a flag */
	enum field_type type;
	size_t offset;
	const char *help;
	const char *flag; /* without its dashes */
	char letter;
	const char *argument; /* the flag's, in help */
	unsigned commands;    /* those that take the flag and the variable */
	const char *fallback;
	uint64_t minimum, maximum; /* a maximum of 0 is none */
	const char *unit;          /* may follow a count */
	const char *const *choices;
	int (*check)(const char *text, struct problem *problem); /* of a text, or a list's item */
	unsigned traits;
};

/* A table ends with a row that has no help. */
#define FIELD_FOR_EACH(field, table) for (const struct field *field = (table); field->help; field++)

static inline void *field_member(const struct field *field, const void *record)
{
	return (char *)record + field->offset;
}

static inline bool field_is_list(const struct field *field)
{
	return field->type == FIELD_LIST || field->type == FIELD_PAIRS;
}

const struct field *field_find(const struct field *table, const char *key);
/* Sets the member, or adds to it if it is a list. The problem does not name the field. */
int field_assign(const struct field *field, void *record, const char *text,
		 struct problem *problem);
/* Frees what the member owns, and leaves it empty. */
void field_clear(const struct field *field, void *record);
/* Adds the value as one line of YAML, without any password. */
void field_print(const struct field *field, const void *record, struct buffer *out);
/* Adds text, in quotes where YAML needs them. */
void field_print_text(const char *text, struct buffer *out);
