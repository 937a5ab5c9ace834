/* Looks at one process without sampling it. */
#include "base/thread.h"
#include "events/counters.h"
#include "recording/internal.h"
#include "recording/runtimes.h"

/* Files are told apart by the probe, which comes with any sampler. */
static int load_probe(struct profiler *profiler)
{
	struct sampler_options options = { .btf_path = profiler->btf_path,
					   .tables = profiler->tables,
					   .selection_fd = -1 };

	return kernel_tables_need_probe(profiler->tables) ? counters_load_probe(&options) : 0;
}

static void survey_file(struct profiler *profiler, struct binary *binary, struct file_survey *file)
{
	struct reader answer;

	binaries_prepare(profiler->binaries, binary);
	*file = (struct file_survey){ .path = binary->path };
	if (binary->state != BINARY_READY)
		file->error = binary->error ?: -ENOENT;
	if (file->error)
		return;

	/* Debug files are looked for only when a name is. */
	struct image_info info = binary->info;
	uint64_t middle = (info.code_start + info.code_end) / 2; /* the start may be a PLT stub */

	if (binaries_ask(profiler->binaries, binary, ASK_NAMES, &middle, sizeof(middle), &answer) ==
		    0 &&
	    answer.size >= sizeof(info))
		memcpy(&info, answer.data + answer.size - sizeof(info), sizeof(info));
	file->has_unwind_data = info.has_unwind_data;
	file->has_symbols = info.has_symbols;
	file->has_build_id = info.build_id[0];
}

int profiler_survey(struct profiler *profiler, pid_t pid,
		    void (*visit)(void *context, const struct file_survey *file), void *context,
		    struct runtime_status *runtime)
{
	LOCK_SCOPE(&profiler->lock);
	struct process *process = process_new(&profiler->processes, pid);
	const struct binary *previous = NULL;

	if (!process)
		return -ENOMEM;
	int r = load_probe(profiler) ?: process_complete_mappings(&profiler->processes, process);

	*runtime = (struct runtime_status){};
	for (size_t i = 0; r == 0 && i < process->mapping_count; i++) {
		struct listed_mapping *mapping = &process->mappings[i];
		struct file_survey file = { .path = mapping->name, .error = -EACCES };

		if (mapping->kind != CODE_ELF)
			continue;
		struct binary *binary =
			binaries_open(profiler->binaries, process->threads, mapping);

		if (binary && binary == previous)
			continue;
		if (binary)
			survey_file(profiler, binary, &file);
		visit(context, &file);
		previous = binary;
	}
	if (r == 0) {
		runtimes_attend(&profiler->processes, process);
		runtimes_status(process, runtime);
	}
	process_free(&profiler->processes, process);
	return r;
}
