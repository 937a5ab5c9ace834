#include "base/json.h"

#include "base/text.h"

#define REAL_DIGITS 15 /* enough for milliseconds since 1970 */

void json_add_line(struct buffer *out, const json_t *json, size_t layout)
{
	autofree char *text = json_dumps(json, layout | JSON_REAL_PRECISION(REAL_DIGITS));

	out->failed |= !text;
	buffer_add_text(out, text ?: "");
	buffer_add_byte(out, '\n');
}

json_t *json_printable(const char *text)
{
	AUTO_CLEAR(buffer_clear) struct buffer safe = {};

	text_add_printable(&safe, text, strlen(text));
	return json_string(buffer_text(&safe));
}
