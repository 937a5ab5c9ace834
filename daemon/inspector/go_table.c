#include "inspector/go_table.h"

#include <limits.h>

#include "base/array.h"
#include "base/text.h"
#include "go_rule.h"

#define MAX_INLINE_DEPTH 128
#define MAX_FRAME_SIZE (1 << 26)
#define LONGEST_VALUE_PAIR 20
#define TABLE_INLINE_INDEX 2
#define DATA_INLINE_TREE 3
#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2

/* The start of runtime._func. Each table is a position in the module's values, or 0. */
struct function_head {
	uint32_t entry, name, arguments, defer_return;
	uint32_t sp_table, file_table, line_table, table_count, unit;
};

struct function {
	struct function_head head;
	uint64_t start, end;
	uint8_t flags, data_count;
	uint64_t tables; /* where the further tables' positions are, followed by the data's */
};

/* A table of values: runs of code, each with the change from the value before. */
struct values {
	const struct go_module *module;
	struct stream stream;
	uint64_t position, from, to;
	int32_t value;
	bool started;
};

/* How many functions start at or below an address. */
static uint32_t function_rank(struct go_module *module, uint64_t address)
{
	struct pair_cursor cursor;

	pair_cursor_start(&cursor, &module->starts);
	return pair_rank(&cursor, address);
}

static bool read_function(const struct go_module *module, uint32_t number,
			  struct function *function)
{
	struct {
		uint32_t start, position, next_start;
	} entry;
	uint8_t bytes[sizeof(function->head) + 8];
	size_t size = sizeof(bytes) - (module->before_1_20 ? 4 : 0);

	if (extent_read(&module->functions, number * 8ULL, &entry, sizeof(entry)) ||
	    extent_read(&module->functions, entry.position, bytes, size))
		return false;
	memcpy(&function->head, bytes, sizeof(function->head));
	function->start = module->text + entry.start;
	function->end = module->text + entry.next_start;
	function->flags = bytes[size - 3];
	function->data_count = bytes[size - 1];
	function->tables = entry.position + size;
	return true;
}

static void values_start(struct values *values, const struct go_module *module)
{
	values->module = module;
	stream_start(&values->stream, &module->values);
}

static void values_seek(struct values *values, const struct function *function, uint32_t table)
{
	values->position = table;
	values->to = function->start;
	values->value = -1;
	values->started = false;
}

static bool values_next(struct values *values)
{
	struct reader *reader;
	uint32_t change, length;

	if (!values->position)
		return false;
	reader = stream_at(&values->stream, values->position, LONGEST_VALUE_PAIR);
	change = (uint32_t)reader_uleb(reader);
	if (!change && values->started)
		return false;
	length = (uint32_t)reader_uleb(reader);
	values->started = true;
	values->value = (int32_t)((uint32_t)values->value + (-(change & 1) ^ change >> 1));
	values->from = values->to;
	values->to += (uint64_t)length * values->module->instruction_size;
	values->position = stream_position(&values->stream);
	return !reader->failed;
}

/* -1 when the table has none. */
static int32_t value_at(struct values *values, const struct function *function, uint32_t table,
			uint64_t address)
{
	values_seek(values, function, table);
	while (values_next(values))
		if (address < values->to)
			return values->value;
	return -1;
}

static void add_line(struct values *values, const struct function *function, uint32_t name,
		     uint64_t address, struct frame_names *names)
{
	const struct go_module *module = values->module;
	int32_t file = value_at(values, function, function->head.file_table, address);
	int32_t line = value_at(values, function, function->head.line_table, address);
	char text[FRAME_NAMES_LONGEST_TEXT], path[PATH_MAX] = "";

	if (file >= 0)
		extent_text(&module->files,
			    extent_u32(&module->units, (function->head.unit + (uint64_t)file) * 4),
			    path, sizeof(path));
	frame_names_add(names, extent_text(&module->names, name, text, sizeof(text)), path,
			(uint32_t)MAX(line, 0));
}

/* Adds the calls inlined at an address, and gives an address of the outermost call's line. */
static uint64_t add_inlined(struct values *values, const struct function *function,
			    uint64_t address, struct frame_names *names)
{
	const struct go_module *module = values->module;
	/* runtime.inlinedCall has the name and, in the next word, a place in the caller. */
	uint64_t call_size = module->before_1_20 ? 20 : 16, name_at = module->before_1_20 ? 12 : 4;
	uint64_t data = function->tables + function->head.table_count * 4ULL;
	uint32_t table, tree;

	if (function->head.table_count <= TABLE_INLINE_INDEX ||
	    function->data_count <= DATA_INLINE_TREE)
		return address;
	table = extent_u32(&module->functions, function->tables + TABLE_INLINE_INDEX * 4ULL);
	tree = extent_u32(&module->functions, data + DATA_INLINE_TREE * 4ULL);
	for (int depth = 0; depth < MAX_INLINE_DEPTH && tree != UINT32_MAX; depth++) {
		int32_t index = value_at(values, function, table, address);
		struct {
			uint32_t name, place;
		} call;

		if (index < 0 ||
		    extent_read(&module->function_data,
				tree + (uint64_t)index * call_size + name_at, &call,
				sizeof(call)) ||
		    call.name >= module->names.size ||
		    call.place >= function->end - function->start)
			break;
		add_line(values, function, call.name, address, names);
		address = function->start + call.place;
	}
	return address;
}

bool go_table_name(struct go_module *module, uint64_t address, struct frame_names *names)
{
	uint32_t rank = function_rank(module, address);
	struct function function;
	struct values values;

	values_start(&values, module);
	/* A function's entry also spans whatever was linked in after it; its tables do not. */
	if (!rank || !read_function(module, rank - 1, &function) || address >= function.end ||
	    value_at(&values, &function, function.head.sp_table, address) < 0)
		return false;
	names->kind = FRAME_GO;
	address = add_inlined(&values, &function, address, names);
	add_line(&values, &function, function.head.name, address, names);
	return true;
}

enum behaviour {
	ORDINARY,
	ENDS_STACK,
	LOSES_STACK,
	KEEPS_FRAME_POINTER,
	SYSTEMSTACK,
	MORESTACK,
	CGO_CALL,
};

static enum behaviour behaviour_of(const struct go_module *module, const struct function *function)
{
	static const struct {
		const char *name;
		enum behaviour behaviour;
	} special[] = {
		{ "runtime.systemstack", SYSTEMSTACK },
		{ "runtime.morestack", MORESTACK },
		{ "runtime.asmcgocall", CGO_CALL },
		/* Its goroutine may already be running on another thread. */
		{ "runtime.mcall", ENDS_STACK },
		/* Go's own tracebacks end here, but it returns to a signal frame like any handler.
		 */
		{ "runtime.sigtramp", ORDINARY },
		{ "gogo", LOSES_STACK },
	};
	char name[32];

	if (!(function->flags & (FLAG_TOP_FRAME | FLAG_WRITES_SP)))
		return ORDINARY;
	extent_text(&module->names, function->head.name, name, sizeof(name));
	for (size_t i = 0; i < ARRAY_SIZE(special); i++)
		if (text_equal(name, special[i].name))
			return special[i].behaviour;
	return function->flags & FLAG_TOP_FRAME ? ENDS_STACK : KEEPS_FRAME_POINTER;
}

static struct unwind_rule rule_of_frame(int32_t size)
{
	struct unwind_rule rule = rule_of_leaf(size);

	if (!size)
		return rule;
	rule.fp_place = PLACE_CFA;
#ifdef ARCH_X86
	rule.fp_offset = -16;
#else
	rule.fp_offset = -size - 8;
	rule.return_place = PLACE_CFA;
	rule.return_offset = -size;
#endif
	return rule;
}

static struct unwind_rule rule_of_switch(enum go_switch_kind kind, int32_t size)
{
	return (struct unwind_rule){ .kind = RULE_GO_SWITCH, .cfa_addend = GO_SWITCH(kind, size) };
}

static struct unwind_rule rule_of(enum behaviour behaviour, int32_t size)
{
	if (behaviour == ENDS_STACK)
		return (struct unwind_rule){ .kind = RULE_END };
	if (behaviour == LOSES_STACK || size < 0 || size > MAX_FRAME_SIZE)
		return (struct unwind_rule){ .kind = RULE_UNSUPPORTED };
	if (behaviour == MORESTACK)
		return rule_of_switch(GO_SWITCH_MORESTACK, size);
#ifdef ARCH_X86
	/* From Go 1.21 these have a frame, which is the cheaper way back. */
	if ((behaviour == SYSTEMSTACK || behaviour == CGO_CALL) && size)
		behaviour = KEEPS_FRAME_POINTER;
#endif
	if (behaviour == CGO_CALL)
		return rule_of_switch(GO_SWITCH_CGO, size);
	if (behaviour == SYSTEMSTACK)
		return rule_of_switch(GO_SWITCH_SYSTEMSTACK, size);
	if (behaviour == KEEPS_FRAME_POINTER && size)
		return rule_of_switch(GO_SWITCH_FRAME_POINTER, size);
	return rule_of_frame(size);
}

void go_table_rows(struct go_module *module, struct row_writer *writer)
{
	uint32_t rank = function_rank(module, writer->start);
	struct function function;
	struct values values;

	values_start(&values, module);
	for (uint32_t number = rank ? rank - 1 : 0; number < module->function_count; number++) {
		enum behaviour behaviour;

		if (!read_function(module, number, &function) || function.start >= writer->end)
			break;
		if (function.end <= MAX(function.start, writer->written))
			continue;
		behaviour = behaviour_of(module, &function);
		values_seek(&values, &function, function.head.sp_table);
		while (values.to < MIN(function.end, writer->end) && values_next(&values)) {
			struct unwind_rule rule = rule_of(behaviour, values.value);

			rows_add(writer, values.from, MIN(values.to, function.end), &rule);
		}
	}
}
