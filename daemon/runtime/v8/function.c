#include "runtime/v8/function.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/text.h"

#define INTERPRETER_DATA_BYTECODE 8
#define DEBUG_INFO_SCRIPT 24
#define SCRIPT_SOURCE 8
#define SCRIPT_NAME 16
#define SCRIPT_LINE_OFFSET 24

#define SCOPE_FLAGS 8
#define SCOPE_LOCAL_COUNT 24
#define SCOPE_START 32 /* only when the variables come later */
#define SCOPE_HAS_CLASS_VARIABLE (1U << 10)
#define SCOPE_HAS_NAME (3U << 12)
#define SCOPE_HAS_INFERRED_NAME (1U << 14)
#define SCOPE_MOST_LISTED_NAMES 74 /* more go in a table, which takes one slot */

#define SOURCE_CHUNK 16384
/* Leaves part of a frame's budget for the rest; a longer source is read over several frames. */
#define SOURCE_READ_RESERVE (2 * 1024 * 1024UL)
/* For one process. A full cache is emptied: what still runs is read again. */
#define SCRIPTS_MAX_BYTES (4 * 1024 * 1024UL)
#define SCRIPT_OVERHEAD 256

struct script_lines {
	uint32_t *ends;
	size_t count, capacity;
	uint32_t scanned;
	uint16_t last_unit;
};

struct scope {
	uint64_t name, inferred_name;
	int64_t start;
};

int64_t v8_function_cookie(const struct v8_heap *heap, uint64_t function)
{
	const struct v8_layout *layout = &heap->constants.walker;
	uint64_t script = v8_field(heap, function, layout->function_script);

	if (v8_type(heap, function) != layout->function_type)
		return -1;
	return (int64_t)V8_FUNCTION_COOKIE(
		v8_field(heap, script, V8_SCRIPT_ID),
		memory_u32(heap->memory, V8_FIELD(function, layout->function_number)));
}

uint64_t v8_function_bytecode(const struct v8_heap *heap, uint64_t function)
{
	const struct v8_constants *constants = &heap->constants;
	uint64_t data = v8_field(heap, function, V8_FUNCTION_DATA);

	if (v8_type(heap, data) == constants->code_type)
		data = v8_field(heap, data, constants->code_data);
	if (v8_type(heap, data) != constants->walker.bytecode_type)
		data = v8_field(heap, data, INTERPRETER_DATA_BYTECODE);
	return v8_type(heap, data) == constants->walker.bytecode_type ? data : 0;
}

static uint64_t function_script(const struct v8_heap *heap, uint64_t function)
{
	const struct v8_layout *layout = &heap->constants.walker;
	uint64_t script = v8_field(heap, function, layout->function_script);

	/* Up to Node.js 20, the debugger and code coverage put a record of theirs in between. */
	if (v8_type(heap, script) != layout->script_type)
		script = v8_field(heap, script, DEBUG_INFO_SCRIPT);
	return v8_type(heap, script) == layout->script_type ? script : 0;
}

/* A scope's optional parts follow its variables, and only its flags tell which are there. */
static struct scope read_scope(const struct v8_heap *heap, uint64_t function)
{
	const struct v8_constants *constants = &heap->constants;
	uint64_t info = v8_field(heap, function, constants->function_name);
	struct scope scope = { .start = V8_NO_POSITION };

	if (v8_type(heap, info) != constants->scope_type)
		return (struct scope){ .name = info, .start = V8_NO_POSITION };

	uint64_t flags = v8_field(heap, info, SCOPE_FLAGS);
	uint64_t locals = (uint32_t)V8_INTEGER(v8_field(heap, info, SCOPE_LOCAL_COUNT));
	uint64_t next = constants->scope_variables;

	if (V8_IS_INTEGER(flags))
		flags = (uint32_t)V8_INTEGER(flags);
	next += 8 * (locals + (locals > SCOPE_MOST_LISTED_NAMES ? 1 : locals));
	if (flags & SCOPE_HAS_CLASS_VARIABLE)
		next += 8;
	if (flags & SCOPE_HAS_NAME) {
		scope.name = v8_field(heap, info, next);
		next += 16;
	}
	if (flags & SCOPE_HAS_INFERRED_NAME) {
		scope.inferred_name = v8_field(heap, info, next);
		next += 8;
	}

	uint64_t start =
		v8_field(heap, info, constants->scope_variables > SCOPE_START ? SCOPE_START : next);

	if (V8_IS_INTEGER(start))
		scope.start = V8_INTEGER(start);
	return scope;
}

static void script_lines_free(void *pointer)
{
	struct script_lines *lines = pointer;

	free(lines->ends);
	free(lines);
}

void v8_scripts_clear(struct v8_scripts *scripts)
{
	hashmap_clear(&scripts->by_identity, script_lines_free);
	scripts->bytes = 0;
}

static struct script_lines *find_lines(const struct v8_heap *heap, struct v8_scripts *scripts,
				       uint64_t script, uint32_t length)
{
	/* Each worker thread numbers its scripts from the same start. */
	uint64_t key[] = { script, v8_field(heap, script, V8_SCRIPT_ID), length };
	struct script_lines *lines = hashmap_get(&scripts->by_identity, key, sizeof(key));

	if (lines)
		return lines;
	if (scripts->bytes >= SCRIPTS_MAX_BYTES)
		v8_scripts_clear(scripts);
	lines = calloc(1, sizeof(*lines));
	if (!lines || hashmap_put(&scripts->by_identity, key, sizeof(key), lines)) {
		free(lines);
		return NULL;
	}
	scripts->bytes += SCRIPT_OVERHEAD;
	return lines;
}

static bool scan_chunk(const struct v8_heap *heap, uint64_t source, uint32_t length,
		       struct script_lines *lines)
{
	uint16_t units[SOURCE_CHUNK];
	uint32_t count = MIN(length - lines->scanned, SOURCE_CHUNK);

	if (heap->memory->budget < SOURCE_READ_RESERVE ||
	    lines->count * sizeof(*lines->ends) > SCRIPTS_MAX_BYTES ||
	    !v8_string_read(heap, source, lines->scanned, count, units))
		return false;
	for (uint32_t i = 0; i < count; i++) {
		uint16_t unit = units[i];

		if (unit == '\r' || unit == 0x2028 || unit == 0x2029 ||
		    (unit == '\n' && lines->last_unit != '\r')) {
			if (ARRAY_RESERVE(lines->ends, lines->capacity, lines->count + 1))
				return false;
			lines->ends[lines->count++] = lines->scanned;
		}
		lines->last_unit = unit;
		lines->scanned++;
	}
	return true;
}

/* V8 counts lines only when somebody asks for one, so they are counted here. 0 is unknown. */
static uint32_t line_of(const struct v8_heap *heap, struct v8_scripts *scripts, uint64_t script,
			int64_t position)
{
	uint64_t source = v8_field(heap, script, SCRIPT_SOURCE);
	uint32_t length = v8_string_length(heap, source);
	struct script_lines *lines;
	size_t low = 0, high, known;

	if (position < 0 || position > length)
		return 0;
	lines = find_lines(heap, scripts, script, length);
	if (!lines)
		return 0;
	known = lines->capacity;
	while (lines->scanned < position && scan_chunk(heap, source, length, lines))
		continue;
	scripts->bytes += (lines->capacity - known) * sizeof(*lines->ends);
	if (lines->scanned < position)
		return 0;
	for (high = lines->count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (lines->ends[middle] < position)
			low = middle + 1;
		else
			high = middle;
	}

	int64_t line = (int64_t)low + 1 + V8_INTEGER(v8_field(heap, script, SCRIPT_LINE_OFFSET));

	return MAX(line, 0);
}

bool v8_function_name(const struct v8_heap *heap, struct v8_scripts *scripts, uint64_t function,
		      int64_t position, struct frame_names *names)
{
	AUTO_CLEAR(buffer_clear) struct buffer name = {};
	AUTO_CLEAR(buffer_clear) struct buffer file = {};
	uint64_t script = function_script(heap, function);
	struct scope scope = read_scope(heap, function);
	const char *path;
	uint32_t line;

	if (!v8_string_text(heap, scope.name, &name) &&
	    !v8_string_text(heap, scope.inferred_name, &name))
		buffer_add_text(&name, "(anonymous)");
	v8_string_text(heap, v8_field(heap, script, SCRIPT_NAME), &file);
	line = line_of(heap, scripts, script, position < 0 ? scope.start : position);
	/* Last, so that a process that ended meanwhile does not leave a function anonymous. */
	if (v8_type(heap, function) != heap->constants.walker.function_type)
		return false;
	path = text_after(buffer_text(&file), "file://");
	frame_names_add(names, buffer_text(&name), path ? path : buffer_text(&file), line);
	return true;
}
