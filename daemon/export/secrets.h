/* The credentials of one request, kept so that an answer that repeats them can be cleaned. */
#pragma once

#include "base/buffer.h"
#include "base/problem.h"

/* Reads a credential, without the white space around it. The problem never shows it. */
int secret_read(const char *path, struct buffer *out, struct problem *problem);

/* `secrets` is a list of texts, each ending in a NUL. */
void secrets_add(struct buffer *secrets, const char *secret);
/* Adds a URL's user, password and query. */
void secrets_add_url(struct buffer *secrets, const char *url);
/* Replaces each of them in `text`, and whatever follows "Basic ". */
void secrets_hide(const struct buffer *secrets, struct buffer *text);
