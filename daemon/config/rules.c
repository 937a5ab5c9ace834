#include "config/rules.h"

#include <fnmatch.h>

#include "base/cleanup.h"
#include "base/text.h"

/* Gives a copy of the key, or NULL. */
static char *split_pair(const char *pair, const char **value)
{
	size_t length = strcspn(pair, "=");

	*value = pair + length + 1;
	return strndup(pair, length);
}

static bool matches(const struct text_list *conditions, const struct labels *labels)
{
	for (size_t i = 0; i < conditions->count; i++) {
		const char *pattern;
		autofree char *key = split_pair(conditions->items[i], &pattern);
		const char *value = key ? labels_get(labels, key) : NULL;

		/* "*" asks that the label be there, and "" that it be absent. */
		if (value ? fnmatch(pattern, value, 0) != 0 : *pattern != '\0')
			return false;
	}
	return true;
}

void rules_set_labels(const struct text_list *pairs, struct labels *labels)
{
	for (size_t i = 0; i < pairs->count; i++) {
		const char *value;
		autofree char *key = split_pair(pairs->items[i], &value);

		if (key)
			labels_set(labels, key, value);
	}
}

static void rename_labels(const struct text_list *pairs, struct labels *labels)
{
	for (size_t i = 0; i < pairs->count; i++) {
		const char *new_key;
		autofree char *old_key = split_pair(pairs->items[i], &new_key);
		const char *value = old_key ? labels_get(labels, old_key) : NULL;

		if (value && !text_equal(old_key, new_key) &&
		    labels_set(labels, new_key, value) == 0)
			labels_set(labels, old_key, NULL);
	}
}

int rule_check(const struct rule *rule, struct problem *problem)
{
	bool relabels = rule->set.count || rule->rename.count;

	if (!!rule->include.count + !!rule->exclude.count + !!rule->match.count > 1)
		return problem_set(problem, -EINVAL,
				   "a rule has only one of include, exclude and match; start "
				   "another with \"- \"");
	if (!rule->include.count && !rule->exclude.count && !relabels)
		return problem_set(
			problem, -EINVAL,
			"this rule does nothing; give it include, exclude, set or rename");
	for (size_t i = 0; i < rule->rename.count; i++)
		if (text_ends_with(rule->rename.items[i], "="))
			return problem_set(
				problem, -EINVAL,
				"rename needs a new key; to remove a label, set it to \"\"");
	return 0;
}

bool rules_apply(const struct rules *rules, struct labels *labels, const struct rule **deciding)
{
	const struct rule *first = NULL;
	bool has_include = false;

	for (size_t i = 0; i < rules->count; i++) {
		const struct rule *rule = &rules->items[i];

		has_include |= rule->include.count > 0;
		if (!matches(&rule->include, labels) || !matches(&rule->exclude, labels) ||
		    !matches(&rule->match, labels))
			continue;
		if (!first && (rule->include.count || rule->exclude.count))
			first = rule;
		rename_labels(&rule->rename, labels);
		rules_set_labels(&rule->set, labels);
	}
	if (deciding)
		*deciding = first;
	return first ? first->include.count > 0 : !has_include;
}
