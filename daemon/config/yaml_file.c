#include "config/yaml_file.h"

#include <stdarg.h>
#include <yaml.h>

#include "base/array.h"
#include "base/intern.h"
#include "base/text.h"
#include "config/nearest.h"
#include "config/table.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define DEEPEST_NESTING 8
#define MOST_ALIASES 32 /* and as many anchors, which libyaml looks up one by one */

struct walk {
	struct settings *settings;
	const char *name;
	yaml_document_t *document;
	struct problem *problem;
};

/* A struct that is being filled, and the keys that it has been given. */
struct target {
	const struct field *table;
	void *record;
	struct intern seen;
};

__attribute__((format(printf, 3, 4))) static int refuse(const struct walk *walk, yaml_mark_t mark,
							const char *format, ...)
{
	char text[sizeof(walk->problem->text)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	return problem_set(walk->problem, -EINVAL, "%s:%zu: %s", walk->name, mark.line + 1, text);
}

static yaml_node_t *node_at(const struct walk *walk, int index)
{
	return yaml_document_get_node(walk->document, index);
}

static const char *text_of(const yaml_node_t *node)
{
	return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static bool is_null(const yaml_node_t *node)
{
	const char *text = text_of(node);

	return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
	       (!*text || text_equal(text, "~") || strcasecmp(text, "null") == 0);
}

static int wrong_type(const struct walk *walk, const char *key, const yaml_node_t *node,
		      const char *wanted)
{
	return refuse(walk, node->start_mark, "%s takes %s, not %s", key, wanted,
		      node->type == YAML_SCALAR_NODE     ? "a single value"
		      : node->type == YAML_SEQUENCE_NODE ? "a list"
							 : "keys and values");
}

static int note_key(const struct walk *walk, struct intern *seen, const char *key,
		    const yaml_node_t *node)
{
	int number = intern_add(seen, key, strlen(key));

	if (number < 0)
		return problem_set(walk->problem, number, "%m");

	uint64_t *line = intern_value(seen, number);

	if (*line)
		return refuse(walk, node->start_mark,
			      "duplicate key \"%.64s\", also on line %u; keep one of them", key,
			      (unsigned)*line);
	*line = node->start_mark.line + 1;
	return 0;
}

static int assign(const struct walk *walk, const struct field *field, void *record,
		  const yaml_node_t *node)
{
	if (!text_of(node))
		return wrong_type(walk, field->key, node,
				  field->type == FIELD_LIST ? "a list of single values"
							    : "a single value");
	if (strlen(text_of(node)) != node->data.scalar.length)
		return refuse(walk, node->start_mark, "%s: remove the NUL character", field->key);
	if (field_assign(field, record, text_of(node), walk->problem) < 0)
		return refuse(walk, node->start_mark, "%s: %s", field->key, walk->problem->text);
	return 0;
}

static int read_list(const struct walk *walk, const struct field *field, void *record,
		     const yaml_node_t *node)
{
	int result = 0;

	field_clear(field, record);
	if (node->type != YAML_SEQUENCE_NODE)
		return assign(walk, field, record, node);
	for (yaml_node_item_t *item = node->data.sequence.items.start;
	     result == 0 && item < node->data.sequence.items.top; item++)
		result = assign(walk, field, record, node_at(walk, *item));
	return result;
}

static int add_pair(const struct field *field, void *record, const char *key, const char *value,
		    struct problem *problem)
{
	AUTO_CLEAR(buffer_clear) struct buffer pair = {};

	if (field->type == FIELD_HEADERS)
		return backend_settings_set_header(record, key, value, problem);
	if (strchr(key, '='))
		return problem_set(problem, -EINVAL, "write \"KEY: VALUE\", with no = in the key");
	buffer_printf(&pair, "%s=%s", key, value);
	return field_assign(field, record, buffer_text(&pair), problem);
}

static int read_pairs(const struct walk *walk, const struct field *field, void *record,
		      const yaml_node_t *node)
{
	AUTO_CLEAR(intern_clear) struct intern seen = {};

	if (node->type != YAML_MAPPING_NODE)
		return wrong_type(walk, field->key, node, "keys and values (KEY: VALUE)");
	for (yaml_node_pair_t *pair = node->data.mapping.pairs.start;
	     pair < node->data.mapping.pairs.top; pair++) {
		const yaml_node_t *key = node_at(walk, pair->key);
		const yaml_node_t *value = node_at(walk, pair->value);

		if (!text_of(key) || !text_of(value))
			return wrong_type(walk, field->key, text_of(key) ? value : key,
					  "a single value for each key");
		if (note_key(walk, &seen, text_of(key), key) < 0)
			return -EINVAL;
		if (add_pair(field, record, text_of(key), is_null(value) ? "" : text_of(value),
			     walk->problem) < 0)
			return refuse(walk, key->start_mark, "%s: %s", field->key,
				      walk->problem->text);
	}
	return 0;
}

static int read_record(const struct walk *walk, const struct field *table, void *record,
		       const char *what, const yaml_node_t *node);

static int read_backend(const struct walk *walk, const yaml_node_t *node)
{
	struct settings *settings = walk->settings;

	if (settings->backend_count == EXPORT_MAX_BACKENDS)
		return refuse(walk, node->start_mark, "backends: there can be at most %d",
			      EXPORT_MAX_BACKENDS);

	struct backend_settings *backend = &settings->backends[settings->backend_count++];
	int result = read_record(walk, backend_fields, backend, "each of backends", node);

	/* A flag or a variable may still bring the URL. */
	if (result == 0 && (backend->url || !backend->type) &&
	    backend_settings_check(backend, walk->problem) < 0)
		return refuse(walk, node->start_mark, "backends: %s", walk->problem->text);
	return result;
}

static int read_rule(const struct walk *walk, const yaml_node_t *node)
{
	struct rules *rules = &walk->settings->rules;

	if (rules->count == RULES_MAX)
		return refuse(walk, node->start_mark, "rules: there can be at most %d", RULES_MAX);
	if (ARRAY_RESERVE(rules->items, rules->capacity, rules->count + 1) < 0)
		return problem_set(walk->problem, -ENOMEM, "%m");

	struct rule *rule = &rules->items[rules->count++];
	int result = read_record(walk, rule_fields, rule, "each of rules", node);

	rule->line = node->start_mark.line + 1;
	if (result == 0 && rule_check(rule, walk->problem) < 0)
		return refuse(walk, node->start_mark, "rules: %s", walk->problem->text);
	return result;
}

static int read_records(const struct walk *walk, const struct field *field, const yaml_node_t *node)
{
	int result = 0;

	if (node->type != YAML_SEQUENCE_NODE)
		return wrong_type(walk, field->key, node, "a list (start each entry with \"- \")");
	for (yaml_node_item_t *item = node->data.sequence.items.start;
	     result == 0 && item < node->data.sequence.items.top; item++)
		result = field->type == FIELD_RULES ? read_rule(walk, node_at(walk, *item))
						    : read_backend(walk, node_at(walk, *item));
	return result;
}

static int read_value(const struct walk *walk, const struct field *field, void *record,
		      const yaml_node_t *node)
{
	if (is_null(node))
		return 0;
	if (record == walk->settings)
		walk->settings->origins[field - setting_fields] = ORIGIN_FILE;
	switch (field->type) {
	case FIELD_LIST:
		return read_list(walk, field, record, node);
	case FIELD_PAIRS:
	case FIELD_HEADERS:
		return read_pairs(walk, field, record, node);
	case FIELD_BACKENDS:
	case FIELD_RULES:
		return read_records(walk, field, node);
	default:
		return assign(walk, field, record, node);
	}
}

/* The first key of the section, or NULL when there is no such section. */
static const char *first_in_section(const struct field *table, const char *section)
{
	FIELD_FOR_EACH(field, table) {
		const char *rest = field->key ? text_after(field->key, section) : NULL;

		if (rest && *rest == '.')
			return field->key;
	}
	return NULL;
}

static int refuse_key(const struct walk *walk, const struct field *table, const char *key,
		      const yaml_node_t *node)
{
	struct nearest nearest = { .typed = key };

	FIELD_FOR_EACH(field, table) {
		char section[NEAREST_LONGEST];

		if (field->type == FIELD_BACKEND_URL && text_equal(field->flag, key))
			return refuse(
				walk, node->start_mark,
				"unknown key \"%s\"; did you mean \"backends: [{type: %s, url: "
				"URL}]\"?",
				key, key);
		if (!field->key)
			continue;
		snprintf(section, sizeof(section), "%.*s", (int)strcspn(field->key, "."),
			 field->key);
		nearest_offer(&nearest, field->key);
		nearest_offer(&nearest, section);
	}
	return refuse(walk, node->start_mark, "unknown key \"%s\"; did you mean \"%s\"?", key,
		      nearest.best);
}

static int read_section(const struct walk *walk, struct target *target, const char *section,
			const yaml_node_t *node)
{
	for (yaml_node_pair_t *pair = node->data.mapping.pairs.start;
	     pair < node->data.mapping.pairs.top; pair++) {
		const yaml_node_t *name = node_at(walk, pair->key);
		const yaml_node_t *value = node_at(walk, pair->value);
		char key[NEAREST_LONGEST];
		int result = 0;

		if (!text_of(name))
			return refuse(walk, name->start_mark, "a key must be a single word");
		snprintf(key, sizeof(key), "%s%s%s", section, *section ? "." : "", text_of(name));

		const struct field *field = field_find(target->table, key);
		const char *example = first_in_section(target->table, key);

		if (!field && !example)
			return refuse_key(walk, target->table, key, name);
		if (note_key(walk, &target->seen, key, name) < 0)
			return -EINVAL;
		if (field)
			result = read_value(walk, field, target->record, value);
		else if (value->type == YAML_MAPPING_NODE)
			result = read_section(walk, target, key, value);
		else if (!is_null(value))
			result = refuse(walk, value->start_mark,
					"%s is a section, not a value; did you mean \"%s\"?", key,
					example);
		if (result < 0)
			return result;
	}
	return 0;
}

static int read_record(const struct walk *walk, const struct field *table, void *record,
		       const char *what, const yaml_node_t *node)
{
	if (node->type != YAML_MAPPING_NODE)
		return wrong_type(walk, what, node,
				  "keys and values (KEY: VALUE, with a space after the colon)");

	struct target target = { table, record };
	int result = read_section(walk, &target, "", node);

	intern_clear(&target.seen);
	return result;
}

static bool has_no_break_space(const char *text, size_t size, size_t line)
{
	for (size_t i = 0, at = 0; i + 1 < size && at <= line; at += text[i++] == '\n')
		if (at == line && memcmp(text + i, NO_BREAK_SPACE, 2) == 0)
			return true;
	return false;
}

static int refuse_syntax(const struct walk *walk, const yaml_parser_t *parser, const char *text,
			 size_t size)
{
	yaml_mark_t mark = parser->problem_mark;

	if (parser->error == YAML_READER_ERROR) {
		for (size_t i = 0; i < MIN(parser->problem_offset, size); i++)
			mark.line += text[i] == '\n';
		return refuse(walk, mark, "%s; save the file as UTF-8 text", parser->problem);
	}
	/* Copied from a web page, it hides the colon before it, which is missed only lines later.
	 */
	if (parser->context && has_no_break_space(text, size, parser->context_mark.line))
		return refuse(walk, parser->context_mark,
			      "this is not YAML: replace its no-break spaces with plain ones");
	return refuse(
		walk, mark,
		"this is not YAML: %s; indent with spaces, and quote values that hold *, : or #",
		parser->problem ?: "out of memory");
}

/* Before any tree is built, which for such files would take long. */
static int check_shape(const struct walk *walk, yaml_parser_t *parser, const char *text,
		       size_t size)
{
	unsigned depth = 0, aliases = 0, anchors = 0;

	for (yaml_event_type_t type = YAML_NO_EVENT; type != YAML_STREAM_END_EVENT;) {
		yaml_event_t event;

		if (!yaml_parser_parse(parser, &event))
			return refuse_syntax(walk, parser, text, size);

		yaml_mark_t mark = event.start_mark;

		type = event.type;
		aliases += type == YAML_ALIAS_EVENT;
		anchors +=
			(type == YAML_SCALAR_EVENT && event.data.scalar.anchor) ||
			(type == YAML_SEQUENCE_START_EVENT && event.data.sequence_start.anchor) ||
			(type == YAML_MAPPING_START_EVENT && event.data.mapping_start.anchor);
		depth += type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
		depth -= type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT;
		yaml_event_delete(&event);
		if (depth > DEEPEST_NESTING)
			return refuse(walk, mark, "nested more than %d deep, which no setting is",
				      DEEPEST_NESTING);
		if (MAX(aliases, anchors) > MOST_ALIASES)
			return refuse(walk, mark,
				      "more than %d aliases or anchors; write the values out",
				      MOST_ALIASES);
	}
	return 0;
}

static int read_documents(const struct walk *file, yaml_parser_t *parser, const char *text,
			  size_t size)
{
	int result = 0;

	for (bool more = true, read_one = false; more && result == 0;) {
		yaml_document_t document;
		const struct walk walk = { file->settings, file->name, &document, file->problem };

		if (!yaml_parser_load(parser, &document))
			return refuse_syntax(file, parser, text, size);

		const yaml_node_t *root = yaml_document_get_root_node(&document);

		more = root != NULL;
		if (root && !is_null(root))
			result = TAKE(read_one, true)
					 ? refuse(&walk, root->start_mark,
						  "a second document starts; remove the \"---\"")
					 : read_record(&walk, setting_fields, walk.settings,
						       "the file", root);
		yaml_document_delete(&document);
	}
	return result;
}

int yaml_file_apply(struct settings *settings, const char *name, const void *text, size_t size,
		    struct problem *problem)
{
	const struct walk walk = { settings, name, NULL, problem };
	int result = 0;

	for (int pass = 0; pass < 2 && result == 0 && size; pass++) {
		yaml_parser_t parser;

		if (!yaml_parser_initialize(&parser))
			return problem_set(problem, -ENOMEM, "%m");
		yaml_parser_set_input_string(&parser, text, size);
		result = (pass ? read_documents : check_shape)(&walk, &parser, text, size);
		yaml_parser_delete(&parser);
	}
	return result;
}
