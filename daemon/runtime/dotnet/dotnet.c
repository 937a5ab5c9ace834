/* Recognises CoreCLR, in its library or linked into a single-file program, and attaches to it. */
#include <string.h>

#include "base/array.h"
#include "runtime/dotnet/clr.h"

#define OLDEST_VERSION 8
#define NEWEST_VERSION 10
#define MAX_DATA_SECTION (4 * 1024 * 1024UL)

/* Addresses of the runtime's variables, for its debugger. The first is the map of code. */
static const char debugger_table[] = "g_dacTable";

static bool recognise(struct image *image)
{
	struct image_symbol symbol;

	return image_find_export(image, debugger_table, &symbol) == 0;
}

/* Every build has "@(#)Version 8.0.1525.16413 @Commit: ..." among its data. */
static int read_version(struct image *image, struct clr *clr, struct problem *problem)
{
	static const char mark[] = "@(#)Version ";
	autofree char *data = NULL;
	const char *found = NULL;
	uint64_t address, size;

	if (image_find_section(image, ".data", &address, &size) == 0 && size <= MAX_DATA_SECTION &&
	    (data = calloc(1, size + 1)) && image_read(image, address, data, size) == 0)
		found = memmem(data, size, mark, strlen(mark));
	if (!found)
		return problem_set(problem, -ENOTSUP,
				   "this build of .NET does not state its version");
	found += strlen(mark);
	memcpy(clr->release, found, MIN(strspn(found, "0123456789."), sizeof(clr->release) - 1));
	clr->version = strtoul(clr->release, NULL, 10);
	if (clr->version < OLDEST_VERSION || clr->version > NEWEST_VERSION)
		return problem_set(problem, -ENOTSUP,
				   ".NET %s is not supported, only %d to %d; for names, start it "
				   "with DOTNET_PerfMapEnabled=1",
				   clr->release, OLDEST_VERSION, NEWEST_VERSION);
	return 0;
}

static int attach(const struct runtime_target *target, void **instance, struct problem *problem)
{
	autofree struct clr *clr = malloc(sizeof(*clr));

	if (!clr)
		return problem_set(problem, -ENOMEM, "%m");
	*clr = (struct clr){ .memory = target->memory,
			     .finder = target->finder,
			     .pdb.view = FILE_VIEW_CLOSED };
	int r = read_version(target->image, clr, problem);

	if (r < 0)
		return r;
	uint64_t range_map = memory_u64(clr->memory, runtime_export(target, debugger_table));

	if (!range_map)
		return problem_set(problem, -EAGAIN, "the .NET runtime has not started yet");
	r = clr_read_layout(clr, runtime_export(target, "DotNetRuntimeContractDescriptor"),
			    problem);
	if (r < 0)
		return r;
	clr->layout.range_map = range_map;
	*instance = TAKE_PTR(clr);
	return 0;
}

static int describe(void *instance, struct runtime_description *description,
		    struct problem *problem)
{
	const struct clr *clr = instance;

	memcpy(description->record.layout, &clr->layout, sizeof(clr->layout));
	snprintf(description->version, sizeof(description->version), ".NET %u (CoreCLR %s)",
		 clr->version, clr->release);
	return 0;
}

static void name_frame(void *instance, const struct managed_frame *frame, struct frame_names *names)
{
	clr_name_frame(instance, frame, names);
}

static void detach(void *instance)
{
	clr_forget(instance);
	free(instance);
}

const struct runtime dotnet_runtime = {
	.name = ".NET",
	.recognise = recognise,
	.attach = attach,
	.describe = describe,
	.name_frame = name_frame,
	.detach = detach,
};
