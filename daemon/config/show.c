#include "config/show.h"

#include "base/text.h"
#include "config/table.h"

static void show_headers(const struct backend_settings *backend, struct buffer *out)
{
	for (size_t i = 0; i < backend->header_count; i++) {
		buffer_add_text(out, i ? ", " : "{");
		field_print_text(backend->headers[i].name, out);
		buffer_add_text(out, ": \"<redacted>\"");
	}
	buffer_add_text(out, backend->header_count ? "}" : "{}");
}

static bool says_nothing(const char *value)
{
	return text_equal(value, "\"\"") || text_equal(value, "{}") || text_equal(value, "0") ||
	       text_equal(value, "false");
}

static void show_entry(const struct field *table, const void *record, struct buffer *out)
{
	const char *indent = "\n  - ";

	FIELD_FOR_EACH(field, table) {
		AUTO_CLEAR(buffer_clear) struct buffer value = {};

		if (field->type == FIELD_HEADERS)
			show_headers(record, &value);
		else
			field_print(field, record, &value);
		if (!says_nothing(buffer_text(&value)))
			buffer_printf(out, "%s%s: %s", TAKE(indent, "\n    "), field->key,
				      buffer_text(&value));
	}
}

static void show_value(const struct settings *settings, const struct field *field,
		       struct buffer *out)
{
	static const char *const origins[] = { "", "  # from the file", "  # from the environment",
					       "  # from a flag" };

	if (field->type == FIELD_BACKENDS) {
		buffer_add_text(out, settings->backend_count ? "" : " []");
		for (size_t i = 0; i < settings->backend_count; i++)
			show_entry(backend_fields, &settings->backends[i], out);
	} else if (field->type == FIELD_RULES) {
		buffer_add_text(out, settings->rules.count ? "" : " []");
		for (size_t i = 0; i < settings->rules.count; i++)
			show_entry(rule_fields, &settings->rules.items[i], out);
	} else {
		buffer_add_byte(out, ' ');
		field_print(field, settings, out);
		buffer_add_text(out, origins[settings->origins[field - setting_fields]]);
	}
}

void settings_show(const struct settings *settings, struct buffer *out)
{
	const char *previous = "";

	FIELD_FOR_EACH(field, setting_fields) {
		if (!field->key)
			continue;

		const char *dot = strchr(field->key, '.');

		if (dot && strncmp(previous, field->key, dot - field->key + 1) != 0)
			buffer_printf(out, "%.*s:\n", (int)(dot - field->key), field->key);
		buffer_printf(out, "%s%s:", dot ? "  " : "", dot ? dot + 1 : field->key);
		show_value(settings, field, out);
		buffer_add_byte(out, '\n');
		previous = field->key;
	}
}

void settings_show_needing_restart(const struct settings *old, const struct settings *new,
				   struct buffer *out)
{
	FIELD_FOR_EACH(field, setting_fields) {
		AUTO_CLEAR(buffer_clear) struct buffer before = {};
		AUTO_CLEAR(buffer_clear) struct buffer after = {};

		if (!(field->traits & FIELD_NEEDS_RESTART))
			continue;
		field_print(field, old, &before);
		field_print(field, new, &after);
		if (!text_equal(buffer_text(&before), buffer_text(&after)))
			buffer_printf(out, "%s%s", out->size ? ", " : "", field->key);
	}
}
