#include "config/field.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/json.h"
#include "base/text.h"
#include "base/url.h"
#include "config/quantity.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"

const struct field *field_find(const struct field *table, const char *key)
{
	FIELD_FOR_EACH(field, table)
		if (field->key && text_equal(field->key, key))
			return field;
	return NULL;
}

static const char *format_number(const struct field *field, uint64_t number, char *text)
{
	if (field->type == FIELD_DURATION)
		return quantity_format_duration(number, text);
	if (field->type == FIELD_SIZE)
		return quantity_format_size(number, text);
	snprintf(text, QUANTITY_TEXT_SIZE, "%" PRIu64, number);
	return text;
}

static int refuse_number(const struct field *field, const char *text, int error,
			 struct problem *problem)
{
	static const char *const kinds[] = { [FIELD_COUNT] = "a whole number",
					     [FIELD_DURATION] = "a duration such as 30s or 1h30m",
					     [FIELD_SIZE] = "a size such as 64MiB",
					     [FIELD_PERCENT] = "a percentage such as 0.5" };
	char least[QUANTITY_TEXT_SIZE], most[QUANTITY_TEXT_SIZE] = "";

	if (error == -EINVAL)
		return problem_set(problem, -EINVAL, "\"%.64s\" is not %s", text,
				   kinds[field->type]);
	if (field->maximum)
		format_number(field, field->maximum, most);
	return problem_set(problem, -EINVAL, "%.64s is out of range; use %s%s%s%s", text,
			   format_number(field, field->minimum, least),
			   field->maximum ? " to " : " or more", most,
			   field->traits & FIELD_ZERO_IS_OFF && field->minimum ? ", or 0" : "");
}

static bool means_off(const struct field *field, const char *text)
{
	return field->traits & FIELD_ZERO_IS_OFF &&
	       (strcasecmp(text, "off") == 0 || strcasecmp(text, "none") == 0);
}

static int assign_number(const struct field *field, uint64_t *member, const char *text,
			 struct problem *problem)
{
	const char *digits = means_off(field, text) ? "0" : text;
	uint64_t number = 0;
	int result = field->type == FIELD_DURATION ? quantity_parse_duration(digits, &number)
		     : field->type == FIELD_SIZE
			     ? quantity_parse_size(digits, &number)
			     : quantity_parse_count(digits, field->unit, &number);
	bool off = !number && field->traits & FIELD_ZERO_IS_OFF;

	if (result == 0 && !off &&
	    (number < field->minimum || (field->maximum && number > field->maximum)))
		result = -ERANGE;
	if (result < 0)
		return refuse_number(field, text, result, problem);
	*member = number;
	return 0;
}

static int assign_percent(const struct field *field, double *member, const char *text,
			  struct problem *problem)
{
	double percent = 0;
	int result = means_off(field, text) ? 0 : quantity_parse_percent(text, &percent);

	if (result < 0 || percent > (double)field->maximum)
		return refuse_number(field, text, result ?: -ERANGE, problem);
	*member = percent;
	return 0;
}

/* Many tools write YAML's on and off back as true and false. */
static const char *as_switch(const char *text)
{
	bool on;

	return quantity_parse_bool(text, &on) < 0 ? text : on ? "on" : "off";
}

static int assign_choice(const struct field *field, int *member, const char *text,
			 struct problem *problem)
{
	AUTO_CLEAR(buffer_clear) struct buffer choices = {};

	for (int i = 0; field->choices[i]; i++) {
		if (strcasecmp(field->choices[i], as_switch(text)) == 0) {
			*member = i;
			return 0;
		}
		buffer_printf(&choices, "%s%s", i ? ", " : "", field->choices[i]);
	}
	return problem_set(problem, -EINVAL, "\"%.64s\" is not one of %s", text,
			   buffer_text(&choices));
}

static int assign_text(const struct field *field, char **member, const char *text,
		       struct problem *problem)
{
	char *copy = NULL;

	if (field->traits & FIELD_ZERO_IS_OFF &&
	    (means_off(field, text) || text_equal(as_switch(text), "off")))
		text = "";
	if (*text && field->check && field->check(text, problem) < 0)
		return -EINVAL;
	if (*text && !(copy = strdup(text)))
		return problem_set(problem, -ENOMEM, "%m");
	for (char *letter = copy; field->traits & FIELD_IS_WORD && letter && *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	free(*member);
	*member = copy;
	return 0;
}

static int add_item(const struct field *field, struct text_list *list, const char *text,
		    struct problem *problem)
{
	if (!*text)
		return problem_set(problem, -EINVAL, "an empty value is not allowed; give one");
	if (field->type == FIELD_PAIRS && (*text == '=' || !strchr(text, '=')))
		return problem_set(problem, -EINVAL, "\"%.64s\" is not of the form KEY=VALUE",
				   text);
	if (field->check && field->check(text, problem) < 0)
		return -EINVAL;

	int result = text_list_add(list, text);

	if (result == -E2BIG)
		return problem_set(problem, -EINVAL, "there are more than %d values; give fewer",
				   LIST_MAX_ITEMS);
	return result < 0 ? problem_set(problem, result, "%m") : 0;
}

int field_assign(const struct field *field, void *record, const char *text, struct problem *problem)
{
	void *member = field_member(field, record);

	switch (field->type) {
	case FIELD_BOOL:
		if (quantity_parse_bool(text, member) < 0)
			return problem_set(problem, -EINVAL, "\"%.64s\" is not true or false",
					   text);
		return 0;
	case FIELD_COUNT:
	case FIELD_DURATION:
	case FIELD_SIZE:
		return assign_number(field, member, text, problem);
	case FIELD_PERCENT:
		return assign_percent(field, member, text, problem);
	case FIELD_CHOICE:
		return assign_choice(field, member, text, problem);
	case FIELD_TEXT:
		return assign_text(field, member, text, problem);
	case FIELD_LIST:
	case FIELD_PAIRS:
		return add_item(field, member, text, problem);
	default:
		return problem_set(problem, -EINVAL, "this can be set only in the file");
	}
}

void field_clear(const struct field *field, void *record)
{
	if (field->type == FIELD_TEXT)
		free(TAKE_PTR(*(char **)field_member(field, record)));
	else if (field_is_list(field))
		text_list_clear(field_member(field, record));
}

void field_print_text(const char *text, struct buffer *out)
{
	if (*text && *text != '-' && !text[strspn(text, PLAIN_CHARACTERS)] &&
	    strcasecmp(text, "null") != 0) {
		buffer_add_text(out, text);
		return;
	}
	/* A JSON string is also a YAML one. */
	json_auto_t *string = json_printable(text);
	autofree char *quoted = json_dumps(string, JSON_ENCODE_ANY);

	buffer_add_text(out, quoted ?: "\"\"");
}

static void print_redacted(const struct field *field, const char *text, struct buffer *out)
{
	AUTO_CLEAR(buffer_clear) struct buffer redacted = {};

	if (field->traits & FIELD_IS_URL && *text) {
		url_redact(&redacted, text);
		text = buffer_text(&redacted);
	}
	field_print_text(text, out);
}

static void print_list(const struct field *field, const struct text_list *list, struct buffer *out)
{
	bool pairs = field->type == FIELD_PAIRS;

	buffer_add_byte(out, pairs ? '{' : '[');
	for (size_t i = 0; i < list->count; i++) {
		const char *value = list->items[i];

		buffer_add_text(out, i ? ", " : "");
		if (pairs) {
			size_t length = strcspn(value, "=");
			autofree char *key = strndup(value, length);

			field_print_text(key ?: "", out);
			buffer_add_text(out, ": ");
			value += length + 1;
		}
		print_redacted(field, value, out);
	}
	buffer_add_byte(out, pairs ? '}' : ']');
}

void field_print(const struct field *field, const void *record, struct buffer *out)
{
	const void *member = field_member(field, record);
	const char *nothing = field->traits & FIELD_ZERO_IS_OFF ? "off" : "";
	char number[QUANTITY_TEXT_SIZE];

	if (field->type == FIELD_BOOL)
		buffer_add_text(out, *(const bool *)member ? "true" : "false");
	else if (field->type == FIELD_PERCENT)
		buffer_printf(out, "%g", *(const double *)member);
	else if (field->type == FIELD_CHOICE)
		buffer_add_text(out, field->choices[*(const int *)member]);
	else if (field->type == FIELD_TEXT)
		print_redacted(field, *(char *const *)member ?: nothing, out);
	else if (field_is_list(field))
		print_list(field, member, out);
	else
		buffer_add_text(out, format_number(field, *(const uint64_t *)member, number));
}
