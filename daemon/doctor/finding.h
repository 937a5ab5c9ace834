/* The outcome of one check. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

enum verdict {
	VERDICT_OK,
	VERDICT_WARNING, /* profiles come, with something missing */
	VERDICT_FAILED,
};

struct cause {
	const char *name; /* for scripts */
	/* The remedy, and its spelling for each way to start hostprof; those may be NULL. */
	const char *general, *shell, *unit, *docker, *pod;
};

struct finding {
	const char *check;
	enum verdict verdict;
	const struct cause *cause; /* NULL when all is well, or when the text says it all */
	char text[1024];
};

/* Gives true, so that a diagnosis can return it. */
__attribute__((format(printf, 4, 5))) bool finding_set(struct finding *finding,
						       enum verdict verdict,
						       const struct cause *cause,
						       const char *format, ...);
/* Each on a new line, after `indent`. */
void finding_add_remedies(const struct finding *finding, const char *indent, struct buffer *out);
void finding_add_text(const struct finding *finding, struct buffer *out);
json_t *finding_to_json(const struct finding *finding);

/* Where a series of checks sends each outcome. */
struct finding_sink {
	void (*take)(void *context, const struct finding *finding);
	void *context;
};

__attribute__((format(printf, 5, 6))) void finding_report(const struct finding_sink *sink,
							  const char *check, enum verdict verdict,
							  const struct cause *cause,
							  const char *format, ...);
