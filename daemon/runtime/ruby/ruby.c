#include "runtime/ruby/ruby.h"

#include "base/array.h"
#include "base/text.h"
#include "runtime/branches.h"
#include "runtime/loops.h"
#include "runtime/ruby/reader.h"
#include "runtime/ruby/thread_local.h"

#define LOOP "rb_vm_exec"
#define SMALLEST_INNER_LOOP 12000
#define MOST_DATA_BYTES (512 * 1024UL)

struct ruby {
	struct ruby_reader reader;
	struct runtime_description description;
};

static bool ruby_recognise(struct image *image)
{
	struct image_symbol symbol;

	return image_find_export(image, "ruby_version", &symbol) == 0 &&
	       image_find_export(image, "rb_yield", &symbol) == 0;
}

/* Gives a number such as 304, or 0. */
static uint32_t read_version(struct image *image, char *text, size_t capacity)
{
	struct image_symbol symbol;
	uint32_t numbers[2];

	if (image_find_export(image, "ruby_version", &symbol) < 0 ||
	    image_read(image, symbol.address, text, MIN(symbol.size, capacity - 1)) < 0 ||
	    image_find_export(image, "ruby_api_version", &symbol) < 0 ||
	    image_read(image, symbol.address, numbers, sizeof(numbers)) < 0)
		return 0;
	return 100 * numbers[0] + numbers[1];
}

static int open_export(struct branches *branches, struct image *image, const char *name)
{
	struct image_symbol symbol;
	int r = image_find_export(image, name, &symbol);

	return r < 0 ? r
		     : branches_open(branches, image,
				     (struct runtime_range){ symbol.address,
							     symbol.address + symbol.size });
}

static bool find_function(struct image *image, uint64_t start, struct runtime_range *function)
{
	return image_function_bounds(image, start, &function->start, &function->end) == 0 &&
	       function->start == start;
}

static bool branches_to(struct branches *branches, uint64_t target)
{
	struct branch branch;

	for (branches->position = 0; branches_next(branches, &branch);)
		if (branch.target == target)
			return true;
	return false;
}

/*
 * From 3.3 the loop has no dynamic symbol. Two functions that do both end by running it: with a
 * jump, or else it is the largest function that both call.
 */
static uint64_t find_loop(struct image *image)
{
	AUTO_CLEAR(branches_clear) struct branches first = {};
	AUTO_CLEAR(branches_clear) struct branches second = {};
	struct runtime_range largest = {}, function;
	struct image_symbol symbol;
	struct branch branch;

	if (image_find_symbol(image, LOOP, &symbol) == 0)
		return symbol.address;
	if (open_export(&first, image, "rb_iseq_eval") < 0 ||
	    open_export(&second, image, "rb_iseq_eval_main") < 0)
		return 0;
	while (branches_next(&first, &branch)) {
		if (!branches_to(&second, branch.target) ||
		    !find_function(image, branch.target, &function))
			continue;
		if (!branch.is_call)
			return branch.target;
		if (function.end - function.start > largest.end - largest.start)
			largest = function;
	}
	return largest.start;
}

/* vm_exec_core, which has the instructions' code, is by far the largest that the loop calls. */
static void find_inner_loop(struct image *image, uint64_t loop, struct runtime_range *offsets)
{
	AUTO_CLEAR(branches_clear) struct branches branches = {};
	struct runtime_range function;
	uint64_t largest = SMALLEST_INNER_LOOP;
	struct branch branch;

	if (image_function_bounds(image, loop, &function.start, &function.end) < 0 ||
	    branches_open(&branches, image, function) < 0)
		return;
	while (branches_next(&branches, &branch)) {
		if (find_function(image, branch.target, &function) &&
		    function.end - function.start > largest &&
		    image_offset_of(image, function.start, &offsets->start) == 0) {
			largest = function.end - function.start;
			offsets->end = offsets->start + largest;
		}
	}
}

/* No build exports the table of IDs. It is the one thing in .data where the ID '+' leads to "+". */
static bool find_symbols(struct ruby_reader *reader, const struct runtime_target *target)
{
	AUTO_CLEAR(buffer_clear) struct buffer data = {};
	AUTO_CLEAR(buffer_clear) struct buffer name = {};
	uint64_t address, size;

	if (image_find_section(target->image, ".data", &address, &size) < 0 ||
	    !memory_append(target->memory, target->bias + address, MIN(size, MOST_DATA_BYTES),
			   &data))
		return false;
	for (size_t i = 0; i < data.size / 8; i++) {
		uint64_t flags = ruby_flags(reader, ((const uint64_t *)(const void *)data.data)[i]);

		reader->symbols = target->bias + address + 8 * i;
		buffer_truncate(&name, 0);
		if ((flags & RUBY_TYPE_MASK) == RUBY_ARRAY && ruby_read_id(reader, '+', &name) &&
		    text_equal(buffer_text(&name), "+"))
			return true;
	}
	return false;
}

/* Reads names that every Ruby has, which also tries the offsets. */
static int check_objects(struct ruby_reader *reader, const struct runtime_target *target,
			 struct problem *problem)
{
	AUTO_CLEAR(buffer_clear) struct buffer name = {};
	/* Array is defined after Object is complete, and after the IDs' table. */
	uint64_t object = runtime_export(target, "rb_cObject"),
		 later = runtime_export(target, "rb_cArray");

	if (!object || !later)
		return problem_set(problem, -ENOTSUP, "this Ruby does not export its classes");
	if (!memory_u64(target->memory, later))
		return problem_set(problem, -EAGAIN, "Ruby has not started yet");
	if (!find_symbols(reader, target) ||
	    !ruby_read_owner(reader, memory_u64(target->memory, object), &name) ||
	    !text_equal(buffer_text(&name), "Object#"))
		return problem_set(
			problem, -ENOTSUP,
			"this Ruby lays out its objects unlike the release; use a release "
			"build without patches to its structures");
	return 0;
}

static int find_context(struct ruby_layout *layout, const struct runtime_target *target,
			struct problem *problem)
{
	struct image_symbol symbol;
	uint64_t size;
	int r = thread_local_locate(target, &layout->context, &size);

	if (r < 0)
		return problem_set(problem, r,
				   "cannot find Ruby's thread-local variables; link the program "
				   "with libruby, instead of loading it with dlopen");
	layout->context_candidates = MIN(size / 8, RUBY_MOST_CONTEXT_CANDIDATES);
	if (image_find_symbol(target->image, "ruby_current_ec", &symbol) == 0) {
		layout->context.offset = (int64_t)(layout->context.offset + symbol.address);
		layout->context_candidates = 1;
	}
	return 0;
}

static int find_code(struct ruby *ruby, const struct runtime_target *target,
		     struct problem *problem)
{
	struct ruby_layout *layout = &ruby->reader.layout;
	uint64_t loop = find_loop(target->image), address, size;

	if (!loop || loops_add_function(&ruby->description, target->image, LOOP, loop) < 0 ||
	    image_find_section(target->image, ".text", &address, &size) < 0)
		return problem_set(problem, -ENOTSUP,
				   "cannot find " LOOP
				   " in this Ruby; use a build that is not stripped");
	find_inner_loop(target->image, loop, &ruby->description.inner_loop);
	layout->text_start = target->bias + address;
	layout->text_end = layout->text_start + size;
	return 0;
}

static int ruby_attach(const struct runtime_target *target, void **instance,
		       struct problem *problem)
{
	autofree struct ruby *ruby = calloc(1, sizeof(*ruby));
	char version[16] = "";
	const struct ruby_offsets *offsets =
		ruby_find_offsets(read_version(target->image, version, sizeof(version)));
	int r;

	if (!ruby)
		return problem_set(problem, -ENOMEM, "cannot read Ruby: %m");
	if (!offsets)
		return problem_set(
			problem, -ENOTSUP,
			"Ruby %s is not among the versions that hostprof reads, 3.1 to 4.0",
			version);
	ruby_reader_start(&ruby->reader, target->memory, offsets);
	r = check_objects(&ruby->reader, target, problem);
	if (r == 0)
		r = find_context(&ruby->reader.layout, target, problem);
	if (r == 0)
		r = find_code(ruby, target, problem);
	if (r < 0)
		return r;
	snprintf(ruby->description.version, sizeof(ruby->description.version), "Ruby %s", version);
	memcpy(ruby->description.record.layout, &ruby->reader.layout, sizeof(ruby->reader.layout));
	*instance = TAKE_PTR(ruby);
	return 0;
}

static int ruby_describe(void *instance, struct runtime_description *description,
			 struct problem *problem)
{
	const struct ruby *ruby = instance;

	*description = ruby->description;
	return 0;
}

static void ruby_name(void *instance, const struct managed_frame *frame, struct frame_names *names)
{
	struct ruby *ruby = instance;

	ruby_name_frame(&ruby->reader, frame, names);
}

static void ruby_detach(void *instance)
{
	struct ruby *ruby = instance;

	script_cache_clear(&ruby->reader.cache);
	free(ruby);
}

const struct runtime ruby_runtime = {
	.name = "ruby",
	.recognise = ruby_recognise,
	.attach = ruby_attach,
	.describe = ruby_describe,
	.name_frame = ruby_name,
	.detach = ruby_detach,
};
