/* Recognises HotSpot, and attaches to a process that runs it. */
#include <stdlib.h>

#include "runtime/hotspot/jvm.h"

#define OLDEST_VERSION 8
#define NEWEST_VERSION 25

static bool recognise(struct image *image)
{
	struct image_symbol symbol;

	return image_find_export(image, vm_export_names[0], &symbol) == 0;
}

static int read_version(struct jvm *jvm, struct problem *problem)
{
	jvm->version = jvm_read(jvm, 0, VM_MAJOR_VERSION);
	/* Java 8, the last with one code heap, calls its VM version 25. */
	if (jvm_has(jvm, VM_CACHE_HEAP))
		jvm->version = jvm->version == 25 ? 8 : 7;
	if (jvm->version < OLDEST_VERSION || jvm->version > NEWEST_VERSION)
		return problem_set(problem, -ENOTSUP,
				   "Java %u is not supported, only %d to %d; for names, have the "
				   "JVM write a perf map (jcmd PID Compiler.perfmap)",
				   jvm->version, OLDEST_VERSION, NEWEST_VERSION);
	return 0;
}

static void find_own_code(const struct runtime_target *target, struct jvm *jvm)
{
	const struct image_info *info = image_info(target->image);
	struct image_symbol symbol;
	uint64_t start;

	if (image_address_of(target->image, info->code_start, &start) == 0) {
		jvm->code_start = target->bias + start;
		jvm->code_end = jvm->code_start + (info->code_end - info->code_start);
	}
	if (image_find_symbol(target->image, "_ZN12StubCodeDesc5_listE", &symbol) == 0)
		jvm->stub_list = target->bias + symbol.address;
}

static int attach(const struct runtime_target *target, void **instance, struct problem *problem)
{
	autofree struct jvm *jvm = calloc(1, sizeof(*jvm));
	uint64_t exports[VM_EXPORT_COUNT];
	int r;

	if (!jvm)
		return problem_set(problem, -ENOMEM, "%m");
	for (size_t i = 0; i < VM_EXPORT_COUNT; i++) {
		exports[i] = runtime_export(target, vm_export_names[i]);
		if (!exports[i])
			return problem_set(
				problem, -ENOTSUP,
				"this JVM does not export %s, so it is no known version of HotSpot",
				vm_export_names[i]);
	}
	jvm->memory = target->memory;
	r = vm_structs_read(jvm->memory, exports, &jvm->structs, problem);
	if (r < 0)
		return r;
	r = read_version(jvm, problem);
	if (r < 0)
		return r;
	find_own_code(target, jvm);
	*instance = TAKE_PTR(jvm);
	return 0;
}

static int describe(void *instance, struct runtime_description *description,
		    struct problem *problem)
{
	return jvm_describe(instance, description, problem);
}

static void name_frame(void *instance, const struct managed_frame *frame, struct frame_names *names)
{
	jvm_name_frame(instance, frame, names);
}

const struct runtime hotspot_runtime = {
	.name = "HotSpot",
	.recognise = recognise,
	.attach = attach,
	.describe = describe,
	.name_frame = name_frame,
	.detach = free,
};
