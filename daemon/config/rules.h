/* The operator's rules, which include, exclude and relabel processes by their labels. */
#pragma once

#include "config/field.h"
#include "profile/labels.h"

#define RULES_MAX 256

/* Lists of "KEY=VALUE". At most one of the first three is used, and all of its pairs must match. */
struct rule {
	struct text_list include, exclude, match;
	struct text_list set, rename;
	unsigned line; /* in the file */
};

struct rules {
	struct rule *items;
	size_t count, capacity;
};

int rule_check(const struct rule *rule, struct problem *problem);
/*
 * Relabels in order, and tells whether the process is profiled: the first include or exclude that
 * matches decides, and `deciding`, which may be NULL, gets it. If none does, `deciding` gets NULL,
 * and the process is profiled unless there is an include rule.
 */
bool rules_apply(const struct rules *rules, struct labels *labels, const struct rule **deciding);
/* Sets each "KEY=VALUE" of the list. */
void rules_set_labels(const struct text_list *pairs, struct labels *labels);
