#include "export/backend.h"

#include "base/array.h"
#include "base/text.h"

static const struct backend_type *const types[] = {
	&otlp_backend,
	&pyroscope_backend,
	&parca_backend,
	&datadog_backend,
};

const struct backend_type *backend_type_by_name(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(types); i++)
		if (text_equal(types[i]->name, name))
			return types[i];
	return NULL;
}

bool backend_uses_grpc(const struct backend_settings *settings)
{
	return !backend_type_by_name(settings->type)->http_path ||
	       strncasecmp(settings->url, "grpc", strlen("grpc")) == 0 ||
	       (settings->protocol && text_equal(settings->protocol, "grpc"));
}

void backend_name(const struct backend_settings *list, size_t index, char *to, size_t capacity)
{
	size_t ordinal = 1;

	for (size_t i = 0; i < index; i++)
		ordinal += !list[i].name && text_equal(list[i].type, list[index].type);
	if (list[index].name || ordinal == 1)
		text_copy(to, capacity, list[index].name ?: list[index].type);
	else
		snprintf(to, capacity, "%s-%zu", list[index].type, ordinal);
}

size_t scope_length(enum request_scope scope, struct sample_range range)
{
	const struct profile_sample *first = range.samples;
	size_t length = 1;

	if (scope == SCOPE_BATCH)
		return range.count;
	while (length < range.count && first[length].process == first->process &&
	       (scope == SCOPE_SERVICE || first[length].event == first->event))
		length++;
	return length;
}
