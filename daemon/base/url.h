#pragma once

#include "base/buffer.h"

/* Adds the URL, printable and without its user, password and query. */
void url_redact(struct buffer *out, const char *url);
/* Undoes %XX in place. A NUL, which would cut the text, stays as it is. */
void url_decode(char *text);
