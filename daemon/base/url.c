#include "base/url.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"

/* It works on the text, so that it also hides the secrets of a URL that does not parse. */
void url_redact(struct buffer *out, const char *url)
{
	const char *separator = strstr(url, "://"), *at = strrchr(url, '@');
	const char *host = separator ? separator + strlen("://") : url;

	if (at && at < host)
		host = url;
	text_add_printable(out, url, host - url);
	if (at && *host != '/') {
		/* Past a '?' it may be a password's end or within a query: show neither. */
		if (at > host + strcspn(host, "?#")) {
			buffer_add_text(out, "...");
			return;
		}
		host = at + 1;
	}
	text_add_printable(out, host, strcspn(host, "?#"));
}

void url_decode(char *text)
{
	char *to = text;

	for (; *text; text++) {
		long byte = 0;

		if (*text == '%' && isxdigit((unsigned char)text[1]) &&
		    isxdigit((unsigned char)text[2]))
			byte = strtol((char[]){ text[1], text[2], '\0' }, NULL, 16);
		*to++ = (char)(byte ?: *text);
		text += byte ? 2 : 0;
	}
	*to = '\0';
}
