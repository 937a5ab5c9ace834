/* What Pyroscope and Parca share: a pprof profile under Prometheus labels. */
#pragma once

#include "export/backend.h"
#include "format/pprof.h"

void series_respell_label(char key[LABEL_KEY_SIZE]);
/* Adds a message of a name and a value, as field 1. */
void series_add_label(struct buffer *out, const char *name, const char *value);
/* Adds __name__, and the labels that the range's samples share. */
void series_add_labels(struct buffer *out, const char *name, const struct profile *profile,
		       struct sample_range range);
/* Adds a message, as field 2, whose field 1 is the range as pprof in gzip. */
int series_add_profile(struct request *request, const struct profile *profile,
		       struct sample_range range, const struct pprof_layout *layout);
/* The event of a range that has one. */
const char *series_event(const struct profile *profile, struct sample_range range);
/* The usual __name__ of an event's profiles. */
void series_name(const char *event, char name[SAMPLE_TYPE_SIZE]);
