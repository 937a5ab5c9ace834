#include "runtime/python/python.h"

#include <string.h>

#include "runtime/loops.h"
#include "runtime/python/layout.h"

#define LOOP "_PyEval_EvalFrameDefault"

struct python {
	struct python_reader reader;
	struct runtime_description description;
};

static bool python_recognise(struct image *image)
{
	struct image_symbol symbol;
	uint64_t address, size;

	/* A program that embeds it need not export anything, but has the section. */
	return image_find_export(image, LOOP, &symbol) == 0 ||
	       (image_find_section(image, ".PyRuntime", &address, &size) == 0 && size);
}

/* As in PY_VERSION_HEX. Before 3.11 only the minor version shows, by the functions it added. */
static uint32_t find_version(struct image *image)
{
	struct image_symbol symbol;
	uint32_t version;

	if (image_find_export(image, "Py_Version", &symbol) == 0 ||
	    image_find_symbol(image, "Py_Version", &symbol) == 0)
		return image_read(image, symbol.address, &version, sizeof(version)) ? 0 : version;
	if (image_find_symbol(image, "PyIter_Send", &symbol) == 0)
		return 0x030a0000;
	return image_find_symbol(image, "PyCMethod_New", &symbol) == 0 ? 0x03090000 : 0;
}

static void describe_version(struct runtime_description *description, uint32_t version,
			     const struct python_build *build)
{
	char patch[8] = "";

	if (version & 0xffff)
		snprintf(patch, sizeof(patch), ".%u", version >> 8 & 0xff);
	snprintf(description->version, sizeof(description->version), "CPython 3.%u%s%s",
		 build->minor, patch, build->free_threaded ? " free-threaded" : "");
}

static int python_attach(const struct runtime_target *target, void **instance,
			 struct problem *problem)
{
	autofree struct python *python = calloc(1, sizeof(*python));
	struct image_symbol loop, runtime, code_type;
	struct python_build build;
	uint32_t version;
	int r;

	if (!python)
		return problem_set(problem, -ENOMEM, "cannot read CPython: %m");
	if (image_find_symbol(target->image, LOOP, &loop) < 0)
		return problem_set(problem, -ENOTSUP,
				   "the program embeds CPython but has none of its symbols; link "
				   "it with -rdynamic, or do not strip it");
	version = find_version(target->image);
	if (!version || image_find_symbol(target->image, "_PyRuntime", &runtime) < 0 ||
	    image_find_symbol(target->image, "PyCode_Type", &code_type) < 0)
		return problem_set(problem, -ENOTSUP,
				   "this CPython is older than 3.9, the first that hostprof reads");
	build = (struct python_build){
		.minor = version >> 16 & 0xff,
		.runtime = target->bias + runtime.address,
		.code_type = target->bias + code_type.address,
	};
	python->reader.memory = target->memory;
	r = python_learn_layout(&python->reader, &build, problem);
	if (r < 0)
		return r;
	if (loops_add_function(&python->description, target->image, LOOP, loop.address) < 0)
		return problem_set(problem, -ENOTSUP,
				   "this CPython has no unwind tables; build it with "
				   "-fasynchronous-unwind-tables");
	describe_version(&python->description, version, &build);
	memcpy(python->description.record.layout, &python->reader.layout,
	       sizeof(python->reader.layout));
	*instance = TAKE_PTR(python);
	return 0;
}

static int python_describe(void *instance, struct runtime_description *description,
			   struct problem *problem)
{
	const struct python *python = instance;

	*description = python->description;
	return 0;
}

static void python_name(void *instance, const struct managed_frame *frame,
			struct frame_names *names)
{
	struct python *python = instance;

	python_name_frame(&python->reader, frame, names);
}

static void python_detach(void *instance)
{
	struct python *python = instance;

	script_cache_clear(&python->reader.cache);
	free(python);
}

const struct runtime python_runtime = {
	.name = "python",
	.recognise = python_recognise,
	.attach = python_attach,
	.describe = python_describe,
	.name_frame = python_name,
	.detach = python_detach,
};
