/* Copies parts of one profile into another, each at most once. The source may grow meanwhile. */
#pragma once

#include "profile/profile.h"

struct importer_memo {
	uint32_t *numbers; /* in the target, + 1 */
	size_t capacity;
};

/* Set `to` and `from`; the rest starts as zero. Failures stick to `to`. */
struct importer {
	struct profile *to;
	const struct profile *from;
	bool drop_private_labels;
	const char *const *keep_labels; /* when not NULL, the only keys to copy, up to a NULL */
	struct importer_memo strings, mappings, functions, locations, stacks, label_sets;
};

uint32_t import_location(struct importer *importer, uint32_t location);
uint32_t import_stack(struct importer *importer, uint32_t stack);
uint32_t import_label_set(struct importer *importer, uint32_t set);
/* `sample` refers to the source's tables. */
void import_sample(struct importer *importer, const struct profile_sample *sample);
void importer_clear(struct importer *importer);
