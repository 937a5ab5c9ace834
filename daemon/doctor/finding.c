#include "doctor/finding.h"

#include <stdarg.h>

#include "base/cleanup.h"
#include "base/text.h"

#define PLACE_COUNT 5
#define TEXT_INDENT "                     "

static const char *const verdict_names[] = { "ok", "warning", "failed" };

struct remedy {
	const char *key, *lead, *text;
};

static struct remedy remedy_of(const struct finding *finding, size_t place)
{
	const struct cause *cause = finding->cause ?: &(const struct cause){};
	const struct remedy remedies[PLACE_COUNT] = {
		{ "general", "remedy", cause->general },
		{ "shell", "  in a shell", cause->shell },
		{ "unit", "  in a unit", cause->unit },
		{ "docker", "  with Docker", cause->docker },
		{ "pod", "  in a pod spec", cause->pod },
	};

	return remedies[place];
}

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
	for (size_t place = 0; place < PLACE_COUNT; place++) {
		struct remedy remedy = remedy_of(finding, place);

		if (remedy.text)
			buffer_printf(out, "\n%s%s: %s", indent, remedy.lead, remedy.text);
	}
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
	for (size_t place = 0; place < PLACE_COUNT; place++) {
		struct remedy remedy = remedy_of(finding, place);

		if (remedy.text)
			json_object_set_new(remedies, remedy.key, json_string(remedy.text));
	}
	return json_pack("{ss ss ss? ss so}", "check", finding->check, "status",
			 verdict_names[finding->verdict], "cause",
			 finding->cause ? finding->cause->name : NULL, "text", buffer_text(&text),
			 "remedies", remedies);
}
