#include "export/secrets.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "base/url.h"
#include "export/backend.h"

#define MAX_SECRET_BYTES (16 * KIB)
/* Hiding shorter ones would only garble the text. */
#define MIN_SECRET_LENGTH 4
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define HIDDEN "[hidden]"

int secret_read(const char *path, struct buffer *out, struct problem *problem)
{
	AUTO_CLEAR(buffer_clear) struct buffer file = {};
	/* A pipe with no writer must not hold up the other backends. */
	autoclose int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	int error = fd < 0 ? -errno : file_read_fd(fd, MAX_SECRET_BYTES, &file);

	if (error < 0)
		return problem_set(problem, error, "cannot read the credential in %s: %m", path);
	while (file.size && isspace(file.data[file.size - 1]))
		buffer_truncate(&file, file.size - 1);

	const char *text = text_after(buffer_text(&file), BYTE_ORDER_MARK) ?: buffer_text(&file);

	text += strspn(text, " \t\r\n");
	if (!*text || !fits_in_header(text) || strlen(buffer_text(&file)) != file.size)
		return problem_set(problem, -EINVAL, "%s must hold one line, the credential", path);
	buffer_add_text(out, text);
	return out->failed ? problem_set(problem, -ENOMEM, "%m") : 0;
}

/* Each part counts as well: "Bearer x" may come back as "x". */
static void add_parts(struct buffer *secrets, const char *text, size_t size, const char *separators)
{
	for (size_t start = 0, length; start < size; start += length + 1) {
		length = strcspn(text + start, separators);
		if (length > size - start)
			length = size - start;
		if (length >= MIN_SECRET_LENGTH) {
			buffer_add(secrets, text + start, length);
			buffer_add_byte(secrets, 0);
		}
	}
}

void secrets_add(struct buffer *secrets, const char *secret)
{
	add_parts(secrets, secret, strlen(secret), " \t");
}

static void add_url_parts(struct buffer *secrets, const char *url)
{
	const char *separator = strstr(url, "://");
	const char *user = separator ? separator + strlen("://") : url;
	const char *at = strrchr(user, '@'), *query = strchr(user, '?');

	if (at)
		add_parts(secrets, user, at - user, ": ");
	if (query)
		add_parts(secrets, query + 1, strlen(query + 1), "=& ");
}

void secrets_add_url(struct buffer *secrets, const char *url)
{
	autofree char *decoded = strdup(url);

	add_url_parts(secrets, url);
	secrets->failed |= !decoded;
	if (decoded) {
		url_decode(decoded);
		add_url_parts(secrets, decoded);
	}
}

static size_t secret_length_at(const struct buffer *secrets, const char *text)
{
	const char *encoded = text_after(text, "Basic ");
	size_t longest = encoded ? encoded - text + strcspn(encoded, " \"',") : 0;

	for (size_t start = 0, length; start < secrets->size; start += length + 1) {
		const char *secret = buffer_text(secrets) + start;

		length = strlen(secret);
		if (length > longest && strncmp(text, secret, length) == 0)
			longest = length;
	}
	return longest;
}

void secrets_hide(const struct buffer *secrets, struct buffer *text)
{
	struct buffer clean = {};

	for (size_t i = 0; i < text->size;) {
		size_t length = secret_length_at(secrets, buffer_text(text) + i);

		if (length)
			buffer_add_text(&clean, HIDDEN);
		else
			buffer_add_byte(&clean, text->data[i]);
		i += length ?: 1;
	}
	buffer_clear(text);
	*text = clean;
}
