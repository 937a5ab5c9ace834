#include "runtime/php/php.h"

#include "base/array.h"
#include "base/text.h"
#include "runtime/loops.h"
#include "runtime/php/reader.h"

#define LOOP "execute_ex"

/* HashTable and zend_module_entry, on which versions must agree to refuse each other's modules. */
#define TABLE_BUCKETS 16
#define TABLE_COUNT 28
#define BUCKET_KEY 24
#define MODULE_API 4
#define MODULE_VERSION 88

#define VERSION_SIZE 32

static const struct version {
	uint32_t api;
	struct php_offsets offsets;
} versions[] = {
#include "runtime/php/versions.inc"
};

struct php {
	struct php_reader reader;
	const struct runtime_target *target;
	uint64_t core; /* the first module */
	struct php_layout layout;
	struct runtime_description description;
};

static bool php_recognise(struct image *image)
{
	struct image_symbol symbol;

	return image_find_export(image, LOOP, &symbol) == 0 &&
	       image_find_export(image, "module_registry", &symbol) == 0;
}

/* A bucket starts with its value. */
static uint64_t first_bucket(struct memory *memory, uint64_t table)
{
	return memory_u32(memory, table + TABLE_COUNT) ? memory_u64(memory, table + TABLE_BUCKETS)
						       : 0;
}

/* The first function must be listed under its own name. */
static bool offsets_agree(struct memory *memory, const struct php_offsets *offsets, uint64_t bucket)
{
	AUTO_CLEAR(buffer_clear) struct buffer key = {};
	AUTO_CLEAR(buffer_clear) struct buffer name = {};
	uint64_t function = memory_u64(memory, bucket);

	return php_read_string(memory, memory_u64(memory, bucket + BUCKET_KEY), &key) &&
	       php_read_string(memory, memory_u64(memory, function + offsets->function_name),
			       &name) &&
	       key.size && text_equal(buffer_text(&key), buffer_text(&name));
}

/* Until PHP has started, its core gives the engine's version, which is 4 for PHP 8. */
static bool read_version(const struct php *php, char version[VERSION_SIZE])
{
	struct memory *memory = php->target->memory;

	memory_read_text(memory, memory_u64(memory, php->core + MODULE_VERSION), version,
			 VERSION_SIZE);
	return strtoul(version, NULL, 10) > 4;
}

static int learn_layout(struct php *php, struct problem *problem)
{
	struct memory *memory = php->target->memory;
	struct php_offsets *offsets = &php->layout.offsets;
	uint64_t globals = runtime_export(php->target, "executor_globals");
	uint64_t modules = runtime_export(php->target, "module_registry");
	uint64_t functions;
	char version[VERSION_SIZE];

	if (!globals)
		return problem_set(
			problem, -ENOTSUP,
			"this PHP is thread-safe (ZTS), and hostprof reads only the default "
			"kind of build");
	php->core = memory_u64(memory, first_bucket(memory, modules));
	if (!php->core)
		return problem_set(problem, -EAGAIN, "PHP has not started yet");
	bool has_started = read_version(php, version);

	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (versions[i].api == memory_u32(memory, php->core + MODULE_API))
			*offsets = versions[i].offsets;
	if (!offsets->globals_frame)
		return problem_set(
			problem, has_started ? -ENOTSUP : -EAGAIN,
			"PHP %s is not among the versions that hostprof reads, 8.0 to 8.5",
			version);
	/* FPM's master runs no request, which is what would fill this in. */
	functions = first_bucket(memory, memory_u64(memory, globals + offsets->globals_functions));
	if (functions && !offsets_agree(memory, offsets, functions))
		return problem_set(
			problem, -EAGAIN,
			"this PHP %s lays out its globals unlike the release; use a release "
			"build without patches to its structures",
			version);
	php->layout.current_frame = globals + offsets->globals_frame;
	return 0;
}

/* The body of the loop is where one unwind rule holds for longest. */
static int learn_loop_frame(struct php *php)
{
	struct runtime_range loop = php->description.loops[0];
	struct image *image = php->target->image;
	struct image_rows rows = {};
	uint64_t longest = 0, address = 0, size = 0;
	int r = image_rows(image, loop.start, loop.end, &rows);

	for (size_t i = 0; r == 0 && i < rows.count; i++) {
		const struct image_row *row = &rows.items[i];
		uint64_t end = i + 1 < rows.count ? row[1].offset : loop.end;

		if (end - row->offset <= longest)
			continue;
		longest = end - row->offset;
		r = image_address_of(image, row->offset + longest / 2, &address);
		php->layout.loop_pc = php->target->bias + address;
		php->layout.return_slot =
			row->rule.cfa_register == ARCH_SP
				? (int64_t)row->rule.cfa_offset + row->rule.return_offset
				: 0;
	}
	free(rows.items);
	if (r == 0)
		r = image_find_section(image, ".text", &address, &size);
	php->layout.text_start = php->target->bias + address;
	php->layout.text_end = php->layout.text_start + size;
	return r;
}

static int php_attach(const struct runtime_target *target, void **instance, struct problem *problem)
{
	autofree struct php *php = calloc(1, sizeof(*php));
	int r;

	if (!php)
		return problem_set(problem, -ENOMEM, "cannot read PHP: %m");
	php->target = target;
	php->reader.memory = target->memory;
	r = learn_layout(php, problem);
	if (r < 0)
		return r;
	if (loops_add_function(&php->description, target->image, LOOP,
			       runtime_export(target, LOOP) - target->bias) < 0 ||
	    learn_loop_frame(php) < 0)
		return problem_set(problem, -ENOTSUP,
				   "this PHP has no unwind tables; build it with "
				   "-fasynchronous-unwind-tables");
	memcpy(php->description.record.layout, &php->layout, sizeof(php->layout));
	*instance = TAKE_PTR(php);
	return 0;
}

static int php_describe(void *instance, struct runtime_description *description,
			struct problem *problem)
{
	const struct php *php = instance;
	char version[VERSION_SIZE];

	*description = php->description;
	description->provisional = !read_version(php, version);
	if (!description->provisional)
		snprintf(description->version, sizeof(description->version), "PHP %s", version);
	return 0;
}

static void php_name(void *instance, const struct managed_frame *frame, struct frame_names *names)
{
	struct php *php = instance;

	php_name_frame(&php->reader, frame, names);
}

static void php_detach(void *instance)
{
	struct php *php = instance;

	script_cache_clear(&php->reader.cache);
	free(php);
}

const struct runtime php_runtime = {
	.name = "php",
	.recognise = php_recognise,
	.attach = php_attach,
	.describe = php_describe,
	.name_frame = php_name,
	.detach = php_detach,
};
