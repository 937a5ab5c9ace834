/* The OTEL_EXPORTER_OTLP_* variables of OpenTelemetry's specification. */
#include <ctype.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/url.h"
#include "export/backend.h"

#define GENERAL "OTEL_EXPORTER_OTLP_"
#define FOR_PROFILES GENERAL "PROFILES_"
#define MAX_TIMEOUT_MS 3600000

/* An empty variable counts as unset. */
static const char *variable_with(const char *prefix, const char *suffix)
{
	char name[96];

	snprintf(name, sizeof(name), "%s%s", prefix, suffix);

	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

static const char *variable(const char *suffix)
{
	return variable_with(FOR_PROFILES, suffix) ?: variable_with(GENERAL, suffix);
}

bool backend_environment_has_endpoint(void)
{
	return variable("ENDPOINT");
}

static int replace(char **field, const char *prefix, const char *value)
{
	char *copy;

	if (asprintf(&copy, "%s%s", prefix, value) < 0)
		return -ENOMEM;
	free(*field);
	*field = copy;
	return 0;
}

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, " \t\r\n");
}

static int apply_headers(struct backend_settings *settings, const char *list,
			 struct problem *problem)
{
	autofree char *copy = strdup(list);
	struct problem cause;

	if (!copy)
		return problem_set(problem, -ENOMEM, "%m");
	for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
		const char *name = trim(strsep(&value, "="));

		if (!*name && !value)
			continue;
		if (!value)
			return problem_set(problem, -EINVAL,
					   GENERAL "HEADERS has a part with no '='; write "
						   "name=value,name=value");
		value = trim(value);
		url_decode(value);
		if (backend_settings_set_header(settings, name, value, &cause) < 0)
			return problem_set(problem, cause.error, GENERAL "HEADERS: %s", cause.text);
	}
	return 0;
}

static int apply_timeout(struct backend_settings *settings, const char *text,
			 struct problem *problem)
{
	char *end;
	unsigned long long milliseconds = strtoull(text, &end, 10);

	if (*end || milliseconds > MAX_TIMEOUT_MS)
		return problem_set(problem, -EINVAL,
				   GENERAL "TIMEOUT is \"%s\"; give milliseconds, such as 10000",
				   text);
	settings->timeout_ns = milliseconds * MILLISECOND_NS;
	return 0;
}

/* The variable for profiles is a whole address, while the general one is a base. */
static int apply_endpoint(struct backend_settings *settings, const char *endpoint)
{
	const char *insecure = variable("INSECURE"), *scheme = "";

	if (!strstr(endpoint, "://"))
		scheme = insecure && strcasecmp(insecure, "true") == 0 ? "http://" : "https://";
	if (variable_with(FOR_PROFILES, "ENDPOINT") && replace(&settings->path, "", "") < 0)
		return -ENOMEM;
	return replace(&settings->url, scheme, endpoint);
}

int backend_settings_apply_environment(struct backend_settings *settings, bool keep_url,
				       struct problem *problem)
{
	const struct {
		const char *suffix;
		char **field;
	} texts[] = {
		{ "PROTOCOL", &settings->protocol },
		{ "COMPRESSION", &settings->compression },
		{ "CERTIFICATE", &settings->ca_file },
		{ "CLIENT_CERTIFICATE", &settings->cert_file },
		{ "CLIENT_KEY", &settings->key_file },
	};
	const char *value;
	int error = 0;

	for (size_t i = 0; i < ARRAY_SIZE(texts) && error == 0; i++)
		if ((value = variable(texts[i].suffix)))
			error = replace(texts[i].field, "", value);
	if (error == 0 && !keep_url && (value = variable("ENDPOINT")))
		error = apply_endpoint(settings, value);
	if (error < 0)
		return problem_set(problem, error, "%m");
	if ((value = variable("TIMEOUT")))
		error = apply_timeout(settings, value, problem);
	if (error == 0 && (value = variable("HEADERS")))
		error = apply_headers(settings, value, problem);
	return error;
}
