#include "runtime/v8/constants.h"

#include "base/array.h"
#include "base/text.h"

#define PREFIX "v8dbg_"
#define OLDEST_VERSION V8_VERSION(10, 2)
#define NEWEST_MAJOR 14
#define ABSENT UINT16_MAX
#define UNCOMPRESSED_SMI_SHIFT 31
#define BYTECODE_SIZES_SYMBOL "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

#define AT(field) offsetof(struct v8_constants, field)

/* A name that ends in "__" goes on with a type, which is spelt anew in most versions. */
static const struct wanted {
	const char *name;
	size_t field;
} wanted[] = {
	{ "type_SharedFunctionInfo__", AT(walker.function_type) },
	{ "type_Script__", AT(walker.script_type) },
	{ "type_BytecodeArray__", AT(walker.bytecode_type) },
	{ "type_Code__", AT(code_type) },
	{ "type_InstructionStream__", AT(instructions_type) },
	{ "type_ScopeInfo__", AT(scope_type) },
	{ "class_JSFunction__shared__", AT(walker.closure_function) },
	{ "class_SharedFunctionInfo__script__", AT(walker.function_script) },
	{ "class_SharedFunctionInfo__script_or_debug_info__", AT(walker.function_script) },
	{ "class_SharedFunctionInfo__flags__", AT(walker.function_number) },
	{ "class_SharedFunctionInfo__name_or_scope_info__", AT(function_name) },
	{ "class_BytecodeArray__data__", AT(walker.bytecode_start) },
	{ "class_Code__flags__", AT(code_flags) },
	{ "class_Code__instruction_size__", AT(code_size) },
	{ "class_Code__instruction_start__", AT(code_start) },
	{ "InterpreterBytecodeArrayRegister", AT(walker.bytecode_register) },
	{ "InterpreterBytecodeOffsetRegister", AT(walker.bytecode_offset_register) },
	{ "CodeKindBaseline", AT(baseline_kind) },
	{ "scopeinfo_idx_first_vars", AT(scope_variables) },
	{ "DeoptimizationDataSharedFunctionInfoIndex", AT(data_function) },
	{ "DeoptimizationDataSharedFunctionInfoWrapperIndex", AT(data_function) },
	{ "DeoptimizationDataWrappedSharedFunctionInfoIndex", AT(data_function) },
	{ "DeoptimizationDataLiteralArrayIndex", AT(data_literals) },
	{ "DeoptimizationDataInliningPositionsIndex", AT(data_inlinings) },
};

/* What the readers take for granted, checked wherever a build states it. */
static const struct assumed {
	const char *name;
	int32_t value;
} assumed[] = {
	{ "SmiShiftSize", UNCOMPRESSED_SMI_SHIFT },
	{ "off_fp_context", -8 },
	{ "off_fp_function", -16 },
	{ "off_fp_bytecode_array", -32 },
	{ "off_fp_bytecode_offset", -40 },
	{ "class_Map__instance_type__", V8_MAP_TYPE },
	{ "class_FixedArrayBase__length__", V8_ARRAY_LENGTH },
	{ "class_Script__name__", 16 },
	{ "class_Script__line_ends__", V8_SCRIPT_ID - 8 },
	{ "class_String__length__", 12 },
	{ "FirstNonstringType", 0x80 },
	{ "OneByteStringTag", 8 },
};

struct survey {
	struct image *image;
	struct v8_constants *constants;
	const char *contradicted;
};

static uint16_t *field_of(struct v8_constants *constants, const struct wanted *row)
{
	return (uint16_t *)((char *)constants + row->field);
}

static bool name_matches(const char *name, const char *pattern)
{
	return text_ends_with(pattern, "__") ? !!text_after(name, pattern)
					     : text_equal(name, pattern);
}

static void note_frame_type(struct v8_layout *layout, const char *name, uint32_t type)
{
	uint64_t bit = type && type < 64 ? 1ULL << type : 0;

	if (text_equal(name, "EntryFrame") || text_equal(name, "ConstructEntryFrame"))
		layout->entry_frames |= bit;
	else if (text_equal(name, "IrregexpFrame"))
		layout->regexp_frames |= bit;
	else if (strstr(name, "Wasm"))
		layout->wasm_frames |= bit;
}

static void note_constant(void *context, const struct image_symbol *symbol)
{
	struct survey *survey = context;
	const char *name = symbol->name + strlen(PREFIX), *frame = text_after(name, "frametype_");
	int32_t value;

	/* Those that are zero lie in .bss, and so not in the file. */
	if (image_read(survey->image, symbol->address, &value, sizeof(value)))
		value = 0;
	if (frame)
		note_frame_type(&survey->constants->walker, frame, value);
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		if (name_matches(name, wanted[i].name))
			*field_of(survey->constants, &wanted[i]) = value;
	for (size_t i = 0; i < ARRAY_SIZE(assumed); i++)
		if (name_matches(name, assumed[i].name) && value != assumed[i].value)
			survey->contradicted = assumed[i].name;
}

static void default_to(uint16_t *field, uint16_t value)
{
	if (*field == ABSENT)
		*field = value;
}

/* What older versions do not export, or no version does. */
static void fill_gaps(struct v8_constants *constants)
{
	bool trusted_space = constants->version >= V8_VERSION(12, 0);

	constants->code_data = trusted_space ? 8 : 16;
	constants->code_positions = constants->code_data + 8;
	constants->bytecode_positions = trusted_space ? 24 : 32;
	if (trusted_space)
		return;
	default_to(&constants->instructions_type, constants->code_type);
	default_to(&constants->code_start, 40);
	default_to(&constants->code_flags, 48);
	default_to(&constants->code_size, 56);
	default_to(&constants->data_literals, 2);
	default_to(&constants->data_function, 6);
	default_to(&constants->data_inlinings, 7);
}

/* Without them, baseline code gets the line on which its function begins. */
static void read_bytecode_sizes(struct image *image, struct v8_constants *constants)
{
	size_t widths = ARRAY_SIZE(constants->bytecode_sizes);
	struct image_symbol symbol;

	if (image_find_symbol(image, BYTECODE_SIZES_SYMBOL, &symbol) ||
	    symbol.size > sizeof(constants->bytecode_sizes))
		return;
	for (size_t i = 0, count = symbol.size / widths; i < widths; i++)
		image_read(image, symbol.address + i * count, constants->bytecode_sizes[i], count);
}

static uint16_t read_version_part(struct image *image, const char *name)
{
	struct image_symbol symbol;
	uint16_t part;

	if (image_find_export(image, name, &symbol) ||
	    image_read(image, symbol.address, &part, sizeof(part)))
		return 0;
	return part;
}

int v8_constants_read(struct image *image, struct v8_constants *constants, char *version,
		      size_t capacity, struct problem *problem)
{
	struct survey survey = { image, constants };
	unsigned major = read_version_part(image, V8_VERSION_SYMBOL("6major"));
	unsigned minor = read_version_part(image, V8_VERSION_SYMBOL("6minor"));

	snprintf(version, capacity, "V8 %u.%u.%u", major, minor,
		 read_version_part(image, V8_VERSION_SYMBOL("6build")));
	if (V8_VERSION(major, minor) < OLDEST_VERSION || major > NEWEST_MAJOR)
		return problem_set(problem, -ENOTSUP,
				   "%s is not that of Node.js 18 to 26; for names, start it with "
				   "--perf-basic-prof",
				   version);
	*constants = (struct v8_constants){ .version = V8_VERSION(major, minor) };
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		*field_of(constants, &wanted[i]) = ABSENT;
	image_visit_symbols(image, PREFIX, note_constant, &survey);
	if (survey.contradicted)
		return problem_set(problem, -ENOTSUP,
				   "%s has an unexpected " PREFIX
				   "%s, as with pointer compression; "
				   "use a standard build, or start it with --perf-basic-prof",
				   version, survey.contradicted);
	fill_gaps(constants);
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		if (*field_of(constants, &wanted[i]) == ABSENT)
			return problem_set(
				problem, -ENOTSUP,
				"%s does not export " PREFIX "%s; build it with "
				"v8_postmortem_support, or start it with --perf-basic-prof",
				version, wanted[i].name);
	/* The function's number follows its flags, and a scope's slots follow its map. */
	constants->walker.function_number += 4;
	constants->scope_variables = 8 + 8 * constants->scope_variables;
	read_bytecode_sizes(image, constants);
	return 0;
}
