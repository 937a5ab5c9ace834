#include "config/settings.h"

#include <ctype.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "config/flags.h"
#include "config/nearest.h"
#include "config/table.h"
#include "config/yaml_file.h"

#define VARIABLE_PREFIX "HOSTPROF_"
#define FILE_VARIABLE VARIABLE_PREFIX "CONFIG"

/* The state of one source after another: the file, the environment, the flags. */
struct loader {
	struct settings *settings;
	enum command_id command;
	enum setting_origin origin;
	enum setting_origin url_origins[EXPORT_MAX_BACKENDS];
	struct backend_settings *last_backend; /* that this source has named */
	bool has_otel_variables;               /* they have been applied */
	struct problem *problem;
};

static int assign(struct loader *loader, const struct field *field, const char *text);

static int reset(struct loader *loader, const struct field *field)
{
	const char *fallback = flags_default(loader->command, field);

	field_clear(field, loader->settings);
	loader->settings->origins[field - setting_fields] = ORIGIN_DEFAULT;
	if (field->type == FIELD_PERCENT && !fallback)
		fallback = "0";
	return fallback ? field_assign(field, loader->settings, fallback, loader->problem) : 0;
}

/* The first backend of the type whose URL this source has not yet given, or a new one. */
static struct backend_settings *claim_backend(struct loader *loader, const char *type)
{
	struct settings *settings = loader->settings;
	size_t i = 0;

	while (i < settings->backend_count && (!text_equal(settings->backends[i].type, type) ||
					       loader->url_origins[i] == loader->origin))
		i++;
	if (i == EXPORT_MAX_BACKENDS) {
		problem_set(loader->problem, -EINVAL, "there can be at most %d backends",
			    EXPORT_MAX_BACKENDS);
		return NULL;
	}
	if (i == settings->backend_count) {
		if (field_assign(field_find(backend_fields, "type"), &settings->backends[i], type,
				 loader->problem) < 0)
			return NULL;
		settings->backend_count++;
	}
	loader->url_origins[i] = loader->origin;
	return &settings->backends[i];
}

static int assign_backend_url(struct loader *loader, const char *type, const char *url)
{
	struct backend_settings *backend = loader->last_backend = claim_backend(loader, type);

	if (!backend ||
	    field_assign(field_find(backend_fields, "url"), backend, url, loader->problem) < 0)
		return -EINVAL;
	/* Now, so that the flags that follow beat them. */
	if (text_equal(type, "otlp") && !TAKE(loader->has_otel_variables, true))
		return backend_settings_apply_environment(backend, true, loader->problem);
	return 0;
}

/* Splits "KEY=VALUE", and finds the key. */
static const struct field *find_assigned(const struct field *table, const char *text,
					 const char **value, struct problem *problem)
{
	size_t length = strcspn(text, "=");
	char key[NEAREST_LONGEST];
	struct nearest nearest = { .typed = key };

	snprintf(key, sizeof(key), "%.*s", (int)length, text);
	if (!text[length]) {
		problem_set(problem, -EINVAL, "write KEY=VALUE");
		return NULL;
	}
	*value = text + length + 1;
	if (field_find(table, key))
		return field_find(table, key);
	FIELD_FOR_EACH(field, table)
		if (field->key)
			nearest_offer(&nearest, field->key);
	problem_set(problem, -EINVAL, "unknown key \"%s\"; did you mean \"%s\"?", key,
		    nearest.best);
	return NULL;
}

static int assign_backend_option(struct loader *loader, const char *text)
{
	const char *value = NULL;
	const struct field *field = find_assigned(backend_fields, text, &value, loader->problem);

	if (!field)
		return -EINVAL;
	if (!loader->last_backend || text_equal(field->key, "type"))
		return problem_set(loader->problem, -EINVAL,
				   "put it after --otlp, --pyroscope, --parca or --datadog");
	if (field->type != FIELD_HEADERS)
		return field_assign(field, loader->last_backend, value, loader->problem);

	size_t length = strcspn(value, "=");
	autofree char *name = strndup(value, length);

	if (!name || !value[length])
		return problem_set(loader->problem, -EINVAL, "write headers=NAME=VALUE");
	return backend_settings_set_header(loader->last_backend, name, value + length + 1,
					   loader->problem);
}

/* "a,b" is two values. An empty text leaves a list empty. */
static int assign_each(struct loader *loader, const struct field *field, const char *text)
{
	if (!field_is_list(field) && field->type != FIELD_BACKEND_URL)
		return assign(loader, field, text);

	autofree char *copy = strdup(text);
	int result = copy ? 0 : problem_set(loader->problem, -ENOMEM, "%m");

	if (!*text)
		field_clear(field, loader->settings);
	for (char *rest = copy, *item; result == 0 && (item = strsep(&rest, ","));) {
		item += strspn(item, " ");
		if (*item)
			result = assign(loader, field, item);
	}
	return result;
}

static int assign(struct loader *loader, const struct field *field, const char *text)
{
	uint8_t *origin = &loader->settings->origins[field - setting_fields];

	if (field->type == FIELD_BACKEND_URL)
		return assign_backend_url(loader, field->flag, text);
	if (field->type == FIELD_BACKEND_OPTION)
		return assign_backend_option(loader, text);
	if (field->type == FIELD_ASSIGNMENT) {
		field = find_assigned(setting_fields, text, &text, loader->problem);
		return field ? assign_each(loader, field, text) : -EINVAL;
	}
	/* A stronger source replaces a list, but labels add up. */
	if (*origin != loader->origin && field->type == FIELD_LIST)
		field_clear(field, loader->settings);
	*origin = loader->origin;
	return field_assign(field, loader->settings, text, loader->problem);
}

/* store.max_age is HOSTPROF_STORE_MAX_AGE, and --store is also HOSTPROF_STORE. */
static bool variable_of(const struct field *field, bool by_flag, char name[NEAREST_LONGEST])
{
	bool flag_counts = field->type == FIELD_BACKEND_URL || (field->key && field->argument);
	const char *word = !by_flag ? field->key : flag_counts ? field->flag : NULL;

	if (!word)
		return false;
	snprintf(name, NEAREST_LONGEST, VARIABLE_PREFIX "%s", word);
	for (char *letter = name; *letter; letter++)
		*letter = (char)(isalnum((unsigned char)*letter) ? toupper(*letter) : '_');
	return true;
}

/* Kubernetes makes the last two for a Service that is named hostprof. */
static bool is_not_a_setting(const char *name)
{
	return text_equal(name, FILE_VARIABLE) || text_after(name, VARIABLE_PREFIX "TEST_") ||
	       strstr(name, "_SERVICE_HOST") || strstr(name, "_PORT");
}

static int apply_variable(struct loader *loader, const char *name, const char *value)
{
	struct nearest nearest = { .typed = name };
	char known[NEAREST_LONGEST];

	FIELD_FOR_EACH(field, setting_fields) {
		for (int by_flag = 0; by_flag < 2; by_flag++) {
			if (!variable_of(field, by_flag, known))
				continue;
			nearest_offer(&nearest, known);
			if (!text_equal(known, name))
				continue;
			if (!*value || !(field->commands & loader->command) ||
			    assign_each(loader, field, value) == 0)
				return 0;
			return problem_set(loader->problem, -EINVAL, "%s: %s", name,
					   loader->problem->text);
		}
	}
	if (is_not_a_setting(name))
		return 0;
	if (nearest_is_slip(&nearest))
		return problem_set(loader->problem, -EINVAL,
				   "unknown variable %s; did you mean %s?", name, nearest.best);
	log_warning("%s is not a setting, and is ignored; the nearest is %s", name, nearest.best);
	return 0;
}

static int apply_environment(struct loader *loader)
{
	int result = 0;

	loader->origin = ORIGIN_ENVIRONMENT;
	for (char **entry = environ; result == 0 && *entry; entry++) {
		size_t length = strcspn(*entry, "=");
		char name[NEAREST_LONGEST];

		if (!text_after(*entry, VARIABLE_PREFIX) || !(*entry)[length])
			continue;
		snprintf(name, sizeof(name), "%.*s", (int)length, *entry);
		result = apply_variable(loader, name, *entry + length + 1);
	}
	return result;
}

static int apply_otel_variables(struct loader *loader)
{
	struct settings *settings = loader->settings;
	bool wanted = backend_environment_has_endpoint();

	for (size_t i = 0; i < settings->backend_count; i++)
		wanted |= text_equal(settings->backends[i].type, "otlp");
	if (loader->has_otel_variables || !wanted)
		return 0;

	struct backend_settings *backend = claim_backend(loader, "otlp");

	return backend ? backend_settings_apply_environment(backend, false, loader->problem)
		       : -EINVAL;
}

static int apply_flags(struct loader *loader, const struct flags *flags)
{
	loader->origin = ORIGIN_FLAG;
	loader->last_backend = NULL;
	for (size_t i = 0; i < flags->count; i++) {
		const struct field *field = flags->items[i].field;
		const char *value = flags->items[i].value;
		bool splits = *value && (field->letter == 'p' || field->letter == 'e');

		if (field->letter == 'c' ||
		    (splits ? assign_each : assign)(loader, field, value) == 0)
			continue;
		return problem_set(loader->problem, -EINVAL, "--%s: %s", field->flag,
				   loader->problem->text);
	}
	return 0;
}

static const char *flag_value(const struct flags *flags, char letter)
{
	for (size_t i = flags->count; i--;)
		if (flags->items[i].field->letter == letter)
			return flags->items[i].value;
	return NULL;
}

static bool file_counts(const struct field *field, enum command_id command)
{
	return !(field->traits & FIELD_DAEMON_ONLY) || command == FOR_RUN ||
	       (command == FOR_DOCTOR && field->traits & FIELD_DOCTOR_TOO);
}

static int apply_file(struct loader *loader, const char *named)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};
	const char *path = named && *named ? named : SETTINGS_DEFAULT_FILE;
	int result = file_read(path, YAML_FILE_MAX_BYTES, &text);

	if (path != named &&
	    (result == -ENOENT || (result == -EACCES && loader->command != FOR_RUN)))
		return 0;
	if (result == -EFBIG)
		return problem_set(loader->problem, -EINVAL,
				   "%s is too large for settings, which have at most 1 MiB", path);
	if (result < 0)
		return problem_set(loader->problem, result,
				   "cannot read the settings in %s: %m; name another file with -c",
				   path);
	if (!(loader->settings->file = strdup(path)))
		return problem_set(loader->problem, -ENOMEM, "%m");
	result = yaml_file_apply(loader->settings, path, text.data, text.size, loader->problem);
	FIELD_FOR_EACH(field, setting_fields)
		if (result == 0 && !file_counts(field, loader->command))
			result = reset(loader, field);
	return result;
}

static int check_whole(struct loader *loader)
{
	const struct settings *settings = loader->settings;

	if (!settings->events.count)
		return problem_set(loader->problem, -EINVAL,
				   "events is empty; name one, such as cpu");
	if (!settings->store.directory)
		return problem_set(loader->problem, -EINVAL,
				   "store.directory is empty; name a directory");
	if (!(loader->command & (FOR_RUN | FOR_DOCTOR)))
		return 0;
	if (apply_otel_variables(loader) < 0)
		return -EINVAL;
	return backend_settings_check_all(settings->backends, settings->backend_count,
					  loader->problem);
}

int settings_load(enum command_id command, char *const *arguments, struct settings **out,
		  struct problem *problem)
{
	AUTO(settings_free) struct settings *settings = calloc(1, sizeof(*settings));
	AUTO_CLEAR(flags_clear) struct flags flags = {};
	struct loader loader = { settings, command == FOR_CONFIG ? FOR_RUN : command,
				 .problem = problem };

	if (!settings)
		return problem_set(problem, -ENOMEM, "%m");

	int result = flags_parse(loader.command, arguments, &flags, &settings->operands, problem);

	FIELD_FOR_EACH(field, setting_fields)
		result = result ?: reset(&loader, field);
	settings->arguments = arguments;
	settings->help = flag_value(&flags, 'h');
	if (!settings->help) {
		result = result
				 ?: apply_file(&loader,
					       flag_value(&flags, 'c') ?: getenv(FILE_VARIABLE));
		result = result ?: apply_environment(&loader);
		result = result ?: apply_flags(&loader, &flags);
		result = result ?: check_whole(&loader);
	}
	if (result == 0)
		*out = TAKE_PTR(settings);
	return result;
}

void settings_free(struct settings *settings)
{
	if (!settings)
		return;
	FIELD_FOR_EACH(field, setting_fields)
		field_clear(field, settings);
	for (size_t i = 0; i < settings->rules.count; i++)
		FIELD_FOR_EACH(field, rule_fields)
			field_clear(field, &settings->rules.items[i]);
	free(settings->rules.items);
	for (size_t i = 0; i < settings->backend_count; i++)
		backend_settings_clear(&settings->backends[i]);
	text_list_clear(&settings->operands);
	free(settings);
}

bool settings_has(const struct settings *settings, const char *key)
{
	return settings->origins[field_find(setting_fields, key) - setting_fields] !=
	       ORIGIN_DEFAULT;
}

void settings_apply_logging(const struct settings *settings)
{
	static const int levels[] = { LOG_ERR, LOG_WARNING, LOG_INFO, LOG_DEBUG };

	log_configure(settings->verbose ? LOG_DEBUG
		      : settings->quiet ? LOG_WARNING
					: levels[settings->log.level],
		      (enum log_format)settings->log.format);
}
