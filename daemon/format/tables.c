#include "format/tables.h"

#include "base/array.h"
#include "base/text.h"
#include "format/protobuf.h"

enum {
	VALUE_TYPE_TYPE = 1,
	VALUE_TYPE_UNIT
};
enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER
};

uint32_t tables_number(struct tables *tables, struct numbering *numbering, uint32_t number)
{
	if (number < numbering->numbers_capacity && numbering->numbers[number])
		return numbering->numbers[number];
	if (ARRAY_RESERVE(numbering->numbers, numbering->numbers_capacity, number + 1UL) < 0 ||
	    ARRAY_RESERVE(numbering->used, numbering->used_capacity, numbering->count + 1) < 0) {
		tables->failed = true;
		return 0;
	}
	numbering->used[numbering->count++] = number;
	numbering->numbers[number] = numbering->count;
	return numbering->count;
}

uint32_t tables_string(struct tables *tables, uint32_t string)
{
	return string ? tables_number(tables, &tables->strings, string) : 0;
}

uint32_t tables_text(struct tables *tables, const char *text)
{
	const struct intern *own = &tables->profile->strings;
	int number = intern_find(own, text, strlen(text));

	if (number >= 0)
		return tables_string(tables, number);
	number = intern_add(&tables->other_strings, text, strlen(text));
	tables->failed |= number < 0;
	return number < 0 ? 0 : tables_string(tables, own->count + number);
}

void tables_write_strings(const struct tables *tables, unsigned field, struct buffer *out)
{
	const struct intern *own = &tables->profile->strings;

	pb_add_text(out, field, "");
	for (size_t i = 0; i < tables->strings.count; i++) {
		uint32_t number = tables->strings.used[i];

		pb_add_text(out, field,
			    number < own->count ? intern_get(own, number, NULL)
						: intern_get(&tables->other_strings,
							     number - own->count, NULL));
	}
}

void tables_write_value_type(struct tables *tables, unsigned field, const char *type,
			     const char *unit, struct buffer *out)
{
	size_t message = pb_begin(out, field);

	pb_add_number(out, VALUE_TYPE_TYPE, tables_text(tables, type));
	pb_add_number(out, VALUE_TYPE_UNIT, tables_text(tables, unit));
	pb_end(out, message);
}

void tables_write_stack(struct tables *tables, unsigned field, uint32_t stack, struct buffer *out)
{
	size_t depth;
	const uint32_t *locations = profile_stack(tables->profile, stack, &depth);

	if (!depth)
		return;

	size_t list = pb_begin(out, field);

	for (size_t i = 0; i < depth; i++)
		pb_add_varint(out, tables_number(tables, &tables->locations, locations[i]));
	pb_end(out, list);
}

void tables_write_lines(struct tables *tables, unsigned field,
			const struct profile_location *location, struct buffer *out)
{
	for (size_t i = 0; i < location->line_count; i++) {
		size_t line = pb_begin(out, field);

		pb_add_number(
			out, LINE_FUNCTION,
			tables_number(tables, &tables->functions, location->lines[i].function));
		pb_add_number(out, LINE_NUMBER, location->lines[i].line);
		pb_end(out, line);
	}
}

void tables_clear(struct tables *tables)
{
	struct numbering *all[] = { &tables->strings, &tables->mappings, &tables->functions,
				    &tables->locations, &tables->stacks };

	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		free(all[i]->numbers);
		free(all[i]->used);
	}
	intern_clear(&tables->other_strings);
	*tables = (struct tables){};
}

bool label_is_private(const struct profile *profile, const struct profile_label *label)
{
	return text_after(profile_string(profile, label->key), LABEL_PRIVATE_PREFIX);
}
