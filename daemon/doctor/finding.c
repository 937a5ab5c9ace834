#include "doctor/finding.h"

#include <stdarg.h>

#include "base/cleanup.h"
#include "base/text.h"

#define TEXT_INDENT "                     "

static const char *const verdict_names[] = { "ok", "warning", "failed" };

static const struct {
	const char *key, *lead;
} places[PLACE_COUNT] = {
	[PLACE_ANY] = { "general", "remedy" },      [PLACE_SHELL] = { "shell", "  in a shell" },
	[PLACE_UNIT] = { "unit", "  in a unit" },   [PLACE_DOCKER] = { "docker", "  with Docker" },
	[PLACE_POD] = { "pod", "  in a pod spec" },
};

bool finding_set(struct finding *finding, enum verdict verdict, const struct cause *cause,
		 const char *format, ...)
{
	va_list arguments;

	finding->verdict = verdict;
	finding->cause = cause;
	va_start(arguments, format);
	vsnprintf(finding->text, sizeof(finding->text), format, arguments);
	va_end(arguments);
	return true;
}

void finding_report(const struct finding_sink *sink, const char *check, enum verdict verdict,
		    const struct cause *cause, const char *format, ...)
{
	struct finding finding = { .check = check, .verdict = verdict, .cause = cause };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(finding.text, sizeof(finding.text), format, arguments);
	va_end(arguments);
	sink->take(sink->context, &finding);
}

void finding_add_remedies(const struct finding *finding, const char *indent, struct buffer *out)
{
	for (int place = 0; finding->cause && place < PLACE_COUNT; place++)
		if (finding->cause->remedies[place])
			buffer_printf(out, "\n%s%s: %s", indent, places[place].lead,
				      finding->cause->remedies[place]);
}

void finding_add_text(const struct finding *finding, struct buffer *out)
{
	buffer_printf(out, "%-8s%-13s", verdict_names[finding->verdict], finding->check);
	text_add_printable(out, finding->text, strlen(finding->text));
	finding_add_remedies(finding, TEXT_INDENT, out);
	buffer_add_byte(out, '\n');
}

json_t *finding_to_json(const struct finding *finding)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};
	json_t *remedies = json_object();

	text_add_repaired(&text, finding->text, strlen(finding->text));
	for (int place = 0; finding->cause && place < PLACE_COUNT; place++)
		if (finding->cause->remedies[place])
			json_object_set_new(remedies, places[place].key,
					    json_string(finding->cause->remedies[place]));
	return json_pack("{ss ss ss? ss so}", "check", finding->check, "status",
			 verdict_names[finding->verdict], "cause",
			 finding->cause ? finding->cause->name : NULL, "text", buffer_text(&text),
			 "remedies", remedies);
}
