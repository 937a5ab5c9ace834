#include "export/settings.h"

#include "base/array.h"
#include "base/libcurl.h"
#include "base/text.h"
#include "export/address.h"
#include "export/backend.h"
#include "export/export.h"

#define MAX_NAME_LENGTH 48
#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define NAME_CHARACTERS ALPHANUMERIC "._-"
#define HEADER_NAME_CHARACTERS ALPHANUMERIC "!#$%&'*+-.^_`|~"
#define MAX_STRINGS (16 + 2 * BACKEND_MAX_HEADERS)

static size_t list_strings(struct backend_settings *settings, char **strings[MAX_STRINGS])
{
	char **fixed[] = {
		&settings->type,          &settings->name,
		&settings->url,           &settings->path,
		&settings->protocol,      &settings->compression,
		&settings->tenant,        &settings->username,
		&settings->password_file, &settings->bearer_token_file,
		&settings->api_key_file,  &settings->ca_file,
		&settings->cert_file,     &settings->key_file,
		&settings->proxy,
	};
	size_t count = ARRAY_SIZE(fixed);

	memcpy(strings, fixed, sizeof(fixed));
	for (size_t i = 0; i < settings->header_count; i++) {
		strings[count++] = &settings->headers[i].name;
		strings[count++] = &settings->headers[i].value;
	}
	return count;
}

int backend_settings_copy(struct backend_settings *to, const struct backend_settings *from)
{
	struct backend_settings copy = *from;
	char **strings[MAX_STRINGS];
	bool failed = false;

	for (size_t i = list_strings(&copy, strings); i--;) {
		if (*strings[i]) {
			*strings[i] = strdup(*strings[i]);
			failed |= !*strings[i];
		}
	}
	if (failed) {
		backend_settings_clear(&copy);
		return -ENOMEM;
	}
	*to = copy;
	return 0;
}

void backend_settings_clear(struct backend_settings *settings)
{
	char **strings[MAX_STRINGS];

	for (size_t i = list_strings(settings, strings); i--;)
		free(*strings[i]);
	*settings = (struct backend_settings){};
}

bool fits_in_header(const char *text)
{
	for (; *text; text++)
		if (((unsigned char)*text < ' ' && *text != '\t') || *text == '\x7f')
			return false;
	return true;
}

static bool consists_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

/* A bad name is not shown: it may be a whole header, secret and all. */
int backend_settings_set_header(struct backend_settings *settings, const char *name,
				const char *value, struct problem *problem)
{
	size_t place = 0;

	if (!consists_of(name, HEADER_NAME_CHARACTERS))
		return problem_set(problem, -EINVAL,
				   "a header's name is not valid; use letters, digits and '-'");
	if (!fits_in_header(value))
		return problem_set(problem, -EINVAL,
				   "the header %s has a line break or a control character", name);
	while (place < settings->header_count &&
	       strcasecmp(settings->headers[place].name, name) != 0)
		place++;
	if (place == BACKEND_MAX_HEADERS)
		return problem_set(problem, -EINVAL, "a backend can have at most %d headers",
				   BACKEND_MAX_HEADERS);

	autofree char *name_copy = strdup(name);
	autofree char *value_copy = strdup(value);
	struct backend_header *header = &settings->headers[place];

	if (!name_copy || !value_copy)
		return problem_set(problem, -ENOMEM, "%m");
	if (place < settings->header_count) {
		free(header->name);
		free(header->value);
	}
	*header = (struct backend_header){ TAKE_PTR(name_copy), TAKE_PTR(value_copy) };
	settings->header_count = MAX(settings->header_count, place + 1);
	return 0;
}

static bool is_one_of(const char *value, const char *a, const char *b, const char *c)
{
	return !value || text_equal(value, a) || text_equal(value, b) || text_equal(value, c);
}

static const char *find_conflict(const struct backend_settings *settings,
				 const struct backend_type *type)
{
	if (!settings->url || !*settings->url)
		return "it needs a url, such as http://localhost:4318";
	if (settings->name && (!consists_of(settings->name, NAME_CHARACTERS) ||
			       strlen(settings->name) > MAX_NAME_LENGTH))
		return "its name must be 1 to 48 letters, digits, '.', '_' or '-'";
	if (!is_one_of(settings->protocol, "http", "http/protobuf", "grpc"))
		return "its protocol must be http or grpc";
	if (!is_one_of(settings->compression, "gzip", "zstd", "none"))
		return "its compression must be gzip, zstd or none";
	if (!type->is_otlp && (settings->protocol || settings->compression))
		return "only otlp has a choice of protocol and compression; remove them";
	if (backend_uses_grpc(settings) && !type->grpc_path)
		return "it does not speak gRPC; use an http:// or https:// URL";
	if (settings->api_key_file && !type->api_key_header)
		return "only datadog takes api_key_file; use bearer_token_file or a header";
	if (settings->bearer_token_file && settings->username)
		return "give it either bearer_token_file or a username, not both";
	if (settings->password_file && !settings->username)
		return "password_file needs a username";
	if (settings->key_file && !settings->cert_file)
		return "key_file needs a cert_file";
	if (settings->tenant && !fits_in_header(settings->tenant))
		return "its tenant has a line break or a control character";
	if (settings->max_request_bytes &&
	    (settings->max_request_bytes < KIB || settings->max_request_bytes > 64 * MIB))
		return "max_request_size must be from 1 KiB to 64 MiB";
	return NULL;
}

int backend_settings_check(const struct backend_settings *settings, struct problem *problem)
{
	const struct backend_type *type = backend_type_by_name(settings->type);
	AUTO_CLEAR(address_clear) struct address address = {};
	struct problem cause;

	if (!type)
		return problem_set(problem, -EINVAL,
				   "\"%s\" is not a type of backend; use otlp, pyroscope, parca or "
				   "datadog",
				   settings->type ?: "");

	const char *conflict = find_conflict(settings, type);
	int error = conflict ? problem_set(&cause, -EINVAL, "%s", conflict)
			     : libcurl_load(&cause) ?: address_resolve(settings, &address, &cause);

	if (error == 0 && settings->proxy)
		error = address_check_proxy(settings->proxy, &cause);
	if (error < 0)
		return problem_set(problem, error, "the %s backend: %s", type->name, cause.text);
	return 0;
}

int backend_settings_check_all(const struct backend_settings *list, size_t count,
			       struct problem *problem)
{
	char name[MAX_NAME_LENGTH + 1], other[MAX_NAME_LENGTH + 1];

	if (count > EXPORT_MAX_BACKENDS)
		return problem_set(problem, -EINVAL, "there can be at most %d backends",
				   EXPORT_MAX_BACKENDS);
	for (size_t i = 0; i < count; i++) {
		int error = backend_settings_check(&list[i], problem);

		if (error < 0)
			return error;
		backend_name(list, i, name, sizeof(name));
		for (size_t j = 0; j < i; j++) {
			backend_name(list, j, other, sizeof(other));
			if (text_equal(name, other))
				return problem_set(problem, -EINVAL,
						   "two backends are named \"%s\"; rename one",
						   name);
		}
	}
	return 0;
}
