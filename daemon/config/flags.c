#include "config/flags.h"

#include <getopt.h>

#include "base/array.h"
#include "base/text.h"
#include "config/nearest.h"
#include "config/table.h"

#define FIRST_LONG_OPTION 256
#define OPERAND 1
#define HELP_COLUMN 32
#define RECORD_FREQUENCY "99"

struct grammar {
	struct option options[SETTINGS_MAX_FIELDS + 1];
	char letters[2 * SETTINGS_MAX_FIELDS + 3];
};

static bool has_flag(enum command_id command, const struct field *field)
{
	return field->flag && field->commands & command;
}

const char *flags_default(enum command_id command, const struct field *field)
{
	if (field->offset == offsetof(struct settings, frequency) &&
	    command & (FOR_RECORD | FOR_TOP))
		return RECORD_FREQUENCY;
	return field->fallback;
}

static void build_grammar(enum command_id command, struct grammar *grammar)
{
	struct option *option = grammar->options;
	char *letter = stpcpy(grammar->letters, command == FOR_RECORD ? "+:" : "-:");

	FIELD_FOR_EACH(field, setting_fields) {
		if (!has_flag(command, field))
			continue;
		*option++ =
			(struct option){ field->flag,
					 field->argument ? required_argument : no_argument, NULL,
					 FIRST_LONG_OPTION + (int)(field - setting_fields) };
		if (field->letter)
			*letter++ = field->letter;
		if (field->letter && field->argument)
			*letter++ = ':';
	}
}

static const struct field *field_of(int option)
{
	FIELD_FOR_EACH(field, setting_fields)
		if (option && (option == field->letter ||
			       option == FIRST_LONG_OPTION + field - setting_fields))
			return field;
	return NULL;
}

static int refuse_option(enum command_id command, int option, const char *word,
			 struct problem *problem)
{
	const struct field *known = field_of(optopt);
	char typed[NEAREST_LONGEST];
	struct nearest nearest = { .typed = typed + 2 };

	if (option == ':' && known)
		return problem_set(problem, -EINVAL, "%s needs a value: %s", word, known->argument);
	if (known && optopt >= FIRST_LONG_OPTION)
		return problem_set(problem, -EINVAL, "--%s takes no value", known->flag);
	if (optopt)
		return problem_set(problem, -EINVAL, "unknown option -%c", optopt);
	/* What follows "=" could be a URL with a password. */
	snprintf(typed, sizeof(typed), "%.*s", (int)strcspn(word, "="), word);
	FIELD_FOR_EACH(field, setting_fields)
		if (has_flag(command, field))
			nearest_offer(&nearest, field->flag);
	if (nearest_is_slip(&nearest))
		return problem_set(problem, -EINVAL, "unknown option %s; did you mean --%s?", typed,
				   nearest.best);
	return problem_set(problem, -EINVAL, "unknown option %s", typed);
}

static int add_flag(struct flags *flags, const struct field *field, const char *value)
{
	if (!field || ARRAY_RESERVE(flags->items, flags->capacity, flags->count + 1) < 0)
		return -ENOMEM;
	if (!field->argument)
		value = field->traits & FIELD_FLAG_CLEARS ? "false" : "true";
	flags->items[flags->count++] = (struct flag){ field, value };
	return 0;
}

/* Unlike a setting's list, this one is as long as the shell made it. */
static int add_operand(struct text_list *operands, const char *word)
{
	/* The spare item is the NULL that execv() needs. */
	if (ARRAY_RESERVE(operands->items, operands->capacity, operands->count + 2) < 0)
		return -ENOMEM;
	return (operands->items[operands->count++] = strdup(word)) ? 0 : -ENOMEM;
}

int flags_parse(enum command_id command, char *const *arguments, struct flags *flags,
		struct text_list *operands, struct problem *problem)
{
	struct grammar grammar = {};
	int count = 0, result = 0, option;

	while (arguments[count])
		count++;
	build_grammar(command, &grammar);
	optind = opterr = 0;
	while (result == 0 && (option = getopt_long(count, arguments, grammar.letters,
						    grammar.options, NULL)) > 0) {
		if (option == '?' || option == ':')
			return refuse_option(command, option, arguments[optind - 1], problem);
		result = option == OPERAND ? add_operand(operands, optarg)
					   : add_flag(flags, field_of(option), optarg);
	}
	while (result == 0 && optind < count)
		result = add_operand(operands, arguments[optind++]);
	return result < 0 ? problem_set(problem, result, "%m") : 0;
}

void flags_clear(struct flags *flags)
{
	free(flags->items);
	*flags = (struct flags){};
}

void flags_describe(enum command_id command, struct buffer *out)
{
	FIELD_FOR_EACH(field, setting_fields) {
		const char *fallback = flags_default(command, field);
		char letter[] = { '-', field->letter, ',', '\0' }, spelling[NEAREST_LONGEST];

		if (!has_flag(command, field))
			continue;
		snprintf(spelling, sizeof(spelling), "  %3s --%s %s", field->letter ? letter : "",
			 field->flag, field->argument ?: "");
		buffer_printf(out, "%-*s  %s", HELP_COLUMN, spelling, field->help);
		if (fallback && field->argument)
			buffer_printf(out, " [%s]", fallback);
		buffer_add_byte(out, '\n');
	}
}
