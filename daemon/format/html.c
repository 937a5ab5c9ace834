#include "format/html.h"

#include "format/json.h"

/* Written by page/embed.py. */
extern const char page_before_data[], page_after_data[];

int html_write(const struct profile *profile, const struct format_options *options,
	       struct buffer *out)
{
	int error;

	buffer_add_text(out, page_before_data);
	buffer_add_text(out, "{\"profile\":");
	error = json_write(profile, options, out);
	if (!error && options && options->base) {
		buffer_add_text(out, ",\"base\":");
		error = json_write(options->base, NULL, out);
	}
	buffer_add_byte(out, '}');
	buffer_add_text(out, page_after_data);
	return error ? error : buffer_status(out);
}

void html_write_live_page(struct buffer *out)
{
	buffer_add_text(out, page_before_data);
	buffer_add_text(out, "null");
	buffer_add_text(out, page_after_data);
}
