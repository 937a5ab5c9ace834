/* The sources that probe functions: the malloc family, and any one by its name. */
#include <bpf/bpf.h>

#include "base/array.h"
#include "base/text.h"
#include "events/prober.h"
#include "events/sources.h"

/* At 99 Hz, a sample for about every 32 KiB while allocation is slow. */
#define BYTES_PER_SAMPLE_AT_ONE_HERTZ (99 * 32 * 1024ULL)
/* Beside the probes themselves samples are cheap, and a small leak needs many. */
#define MORE_SAMPLES 4
#define MAX_THREADS 8192
#define MAX_BLOCKS 65536
#define LIBRARY_DIRECTORIES "{{/usr,}/{lib/*-linux-{gnu,musl},lib64,lib},/usr/local/lib}"

/* Those with one program stand together. C++'s runtime needs no probe: its `new` calls malloc. */
static const struct probed_function allocators[] = {
	{ "malloc", "on_malloc", true },
	{ "valloc", "on_malloc", true },
	{ "calloc", "on_calloc", true },
	{ "realloc", "on_realloc", true },
	{ "aligned_alloc", "on_aligned", true },
	{ "memalign", "on_aligned", true },
	{ "posix_memalign", "on_posix_memalign", true },
	{ "_Znwm", "on_new" },
	{ "_Znam", "on_new" },
	{ "_ZnwmRKSt9nothrow_t", "on_new" },
	{ "_ZnamRKSt9nothrow_t", "on_new" },
	{ "_ZnwmSt11align_val_t", "on_new" },
	{ "_ZnamSt11align_val_t", "on_new" },
};

static const char *const releasers[] = {
	"free",
	"free_sized",
	"dallocx",
	"sdallocx",
	"_ZdlPv",
	"_ZdaPv",
	"_ZdlPvm",
	"_ZdaPvm",
	"_ZdlPvSt11align_val_t",
	"_ZdaPvSt11align_val_t",
	"_ZdlPvmSt11align_val_t",
	"_ZdaPvmSt11align_val_t",
};

_Static_assert(ARRAY_SIZE(allocators) + ARRAY_SIZE(releasers) <= MAX_PROBED_FUNCTIONS, "they fit");

struct function_state {
	struct prober prober;
	char file[];
};

static void follow_releases(struct prober *prober)
{
	bool has_sessions = uprobe_best_way() == UPROBE_SESSIONS;

	for (size_t i = 0; i < prober->function_count && has_sessions; i++)
		if (text_equal(allocators[i].program, "on_malloc"))
			prober->functions[i] =
				(struct probed_function){ allocators[i].symbol, "on_malloc_session",
							  .is_session = true };
	for (size_t i = 0; i < ARRAY_SIZE(releasers); i++)
		prober->functions[prober->function_count++] =
			(struct probed_function){ releasers[i], "on_free" };
}

static int load_allocations(struct source *source, struct sampler_options *options,
			    struct problem *problem)
{
	struct prober *prober = source->state = calloc(1, sizeof(*prober));

	if (!prober)
		return problem_set(problem, -ENOMEM, "%m");
	memcpy(prober->functions, allocators, sizeof(allocators));
	prober->function_count = ARRAY_SIZE(allocators);
	if (source->follows_releases)
		follow_releases(prober);
	source->period = BYTES_PER_SAMPLE_AT_ONE_HERTZ / source->frequency;
	options->settings.samples_per_level *= MORE_SAMPLES;

	int r = prober_open(source, options, problem);

	if (r < 0)
		return r;
	bpf_map__set_max_entries(sampler_map(source->sampler, "calls"), MAX_THREADS);
	bpf_map__set_max_entries(sampler_map(source->sampler, "blocks"),
				 source->follows_releases ? MAX_BLOCKS : 1);
	return sampler_load(source->sampler, problem);
}

static int start_allocations(struct source *source, struct problem *problem)
{
	const char *likely[] = { LIBRARY_DIRECTORIES
				 "/{libc.so*,ld-musl-*,libjemalloc.so.?,libtcmalloc{,_minimal}.so.?"
				 ",libmimalloc.so.?}",
				 getenv("LD_PRELOAD"), NULL };
	const struct prober *prober = source->state;
	int r = prober_start(source, likely, problem);

	if (r == 0 && prober->processes.count && !prober->attached_files)
		return problem_set(problem, -ENOENT,
				   "no selected process has a function named malloc: it is static "
				   "and stripped, or has an allocator of its own, as Go has; use "
				   "-e mmap or -e page-faults");
	return r;
}

static void forget_block(void *context, uint32_t host_pid, uint64_t address)
{
	const struct source *source = context;
	uint64_t key[] = { address, host_pid };

	bpf_map_delete_elem(bpf_map__fd(sampler_map(source->sampler, "blocks")), key);
}

const struct source_type allocation_source = {
	.load = load_allocations,
	.start = start_allocations,
	.tend = prober_tend,
	.stop = prober_stop,
	.probe_return = prober_probe_return,
	.forget_block = forget_block,
};

static int load_function(struct source *source, struct sampler_options *options,
			 struct problem *problem)
{
	const char *argument = source->plan.argument, *colon = strchr(argument, ':');
	autofree char *file = strndup(argument, colon - argument);
	/* A relative path is the user's own; a bare name is that of a file the process maps. */
	autofree char *absolute =
		file && file[0] != '/' && strchr(file, '/') ? realpath(file, NULL) : NULL;
	size_t size = file ? strlen(absolute ?: file) + 1 : 0;
	struct function_state *state = source->state = calloc(1, sizeof(*state) + size);

	if (!state || !file)
		return problem_set(problem, -ENOMEM, "%m");
	state->prober.only_file = memcpy(state->file, absolute ?: file, size);
	state->prober.functions[0] = (struct probed_function){ colon + 1, "on_function" };
	state->prober.function_count = 1;
	source->period = 1;
	return prober_open(source, options, problem) ?: sampler_load(source->sampler, problem);
}

static int start_function(struct source *source, struct problem *problem)
{
	const struct function_state *state = source->state;
	AUTO_CLEAR(buffer_clear) struct buffer pattern = {};

	buffer_printf(&pattern, state->file[0] == '/' ? "%s" : LIBRARY_DIRECTORIES "/%s{,.so*}",
		      state->file);

	int r = prober_start(source, (const char *[]){ buffer_text(&pattern), NULL }, problem);

	if (r == 0 && state->prober.processes.count && !state->prober.attached_files)
		return problem_set(problem, -ENOENT,
				   "no selected process has a file %s with a function %s; give the "
				   "path as the process sees it, and the symbol as `nm` lists it",
				   state->file, state->prober.functions[0].symbol);
	return r;
}

const struct source_type function_source = {
	.load = load_function,
	.start = start_function,
	.tend = prober_tend,
	.stop = prober_stop,
};
