#include "runtime/v8/node.h"

#include "base/text.h"
#include "runtime/v8/constants.h"
#include "runtime/v8/frames.h"

#define BUILTINS_SYMBOL "v8_Default_embedded_blob_code_"

struct node {
	struct v8_process process;
	char version[64];
};

static bool recognise(struct image *image)
{
	struct image_symbol symbol;

	return !image_find_export(image, V8_VERSION_SYMBOL("6major"), &symbol);
}

static void find_builtins(struct v8_process *process)
{
	struct image *image = process->image;
	struct image_symbol start, size;
	uint32_t bytes;

	if (!image_find_symbol(image, BUILTINS_SYMBOL, &start) &&
	    !image_find_symbol(image, BUILTINS_SYMBOL "size_", &size) &&
	    !image_read(image, size.address, &bytes, sizeof(bytes)) &&
	    !image_read(image, start.address, process->builtins_head,
			sizeof(process->builtins_head)) &&
	    !image_offset_of(image, start.address, &process->builtins_offset))
		process->builtins_size = bytes;
}

static int attach(const struct runtime_target *target, void **instance, struct problem *problem)
{
	autofree struct node *node = calloc(1, sizeof(*node));
	int error;

	if (!node)
		return problem_set(problem, -ENOMEM, "cannot read V8: %m");
	node->process.heap.memory = target->memory;
	node->process.image = target->image;
	error = v8_constants_read(target->image, &node->process.heap.constants, node->version,
				  sizeof(node->version), problem);
	if (error)
		return error;
	find_builtins(&node->process);
	*instance = TAKE_PTR(node);
	return 0;
}

static int describe(void *instance, struct runtime_description *description,
		    struct problem *problem)
{
	const struct node *node = instance;

	memcpy(description->record.layout, &node->process.heap.constants.walker,
	       sizeof(struct v8_layout));
	text_copy(description->version, sizeof(description->version), node->version);
	return 0;
}

static void name_frame(void *instance, const struct managed_frame *frame, struct frame_names *names)
{
	struct node *node = instance;

	v8_name_frame(&node->process, frame, names);
}

static void detach(void *instance)
{
	struct node *node = instance;

	v8_scripts_clear(&node->process.scripts);
	free(node);
}

const struct runtime v8_runtime = {
	.name = "V8",
	.recognise = recognise,
	.attach = attach,
	.describe = describe,
	.name_frame = name_frame,
	.detach = detach,
};
