/* What pprof and OTLP call an event's values. */
#pragma once

#include "profile/event.h"

#define SAMPLE_TYPE_SIZE 256

struct sample_type {
	char count[SAMPLE_TYPE_SIZE];  /* of a sample's count; empty when the value says it all */
	char value[SAMPLE_TYPE_SIZE];  /* of its value */
	char period[SAMPLE_TYPE_SIZE]; /* in the value's unit; empty when there is none */
	const char *unit;
};

typedef void sample_type_namer(const char *event, struct sample_type *type);

/* The usual names. An event that has none is its own type. */
sample_type_namer sample_type_usual;
/* The same with '_' for all but letters and digits: backends make identifiers of them. */
sample_type_namer sample_type_plain;

const char *unit_name(enum event_unit unit);
/* The event whose values usually have this type, or NULL. */
const char *event_of_value_type(const char *type);
/* Replaces all but ASCII letters and digits with '_'. */
void make_identifier(char *text);
