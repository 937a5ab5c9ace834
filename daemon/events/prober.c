#include "events/prober.h"

#include <glob.h>

#include "allocations.skel.h"
#include "base/array.h"
#include "base/intern.h"
#include "base/log.h"
#include "base/text.h"
#include "binary/opening.h"
#include "process/access.h"
#include "process/maps.h"

#define MAX_DESCRIPTORS 4096
#define MAX_KNOWN_FILES 4096
/* So many seconds of the budget may be spent at once, as programs do when they start. */
#define BURST_SECONDS 30

_Static_assert(MAX_PROBED_FUNCTIONS <= MAX_FETCHED_OFFSETS, "one errand fetches them all");

struct probed_file {
	uint64_t offsets[MAX_PROBED_FUNCTIONS]; /* 0 for a function that it lacks */
};

struct probed_process {
	struct listed_process identity;
	/* Mappings' files, binaries' numbers and callers: the sizes of their keys differ. */
	struct intern examined;
	struct buffer descriptors;
	bool listed;
};

static const char *const process_programs[] = { "list_processes", "on_exec", "on_fork", NULL };

int prober_open(struct source *source, struct sampler_options *options, struct problem *problem)
{
	struct prober *prober = source->state;

	if (!source->has_selection)
		return problem_set(
			problem, -EINVAL,
			"alloc, heap and uprobe events slow down every call that they watch, so "
			"they need a selection; give -p, --cgroup or -- COMMAND");

	int r = source_open(source, options, allocations_bpf__elf_bytes, process_programs, problem);
	enum uprobe_way way = MIN(uprobe_best_way(), UPROBE_LINKS);

	for (size_t i = 0; r == 0 && i < prober->function_count; i++)
		uprobe_prepare(sampler_use(source->sampler, prober->functions[i].program),
			       prober->functions[i].is_session ? UPROBE_SESSIONS : way);
	if (r == 0 && source->follows_releases)
		uprobe_prepare(sampler_use(source->sampler, "on_return"), way);
	return r;
}

static const struct probed_file *look_up_functions(struct source *source, struct binary *binary)
{
	struct prober *prober = source->state;
	struct probed_file *file = hashmap_get(&prober->files, &binary->id, sizeof(binary->id));
	AUTO_CLEAR(buffer_clear) struct buffer names = {};
	struct reader answer;

	if (file)
		return file;
	if (prober->files.count >= MAX_KNOWN_FILES)
		hashmap_clear(&prober->files, free);
	for (size_t i = 0; i < prober->function_count; i++)
		buffer_add(&names, prober->functions[i].symbol,
			   strlen(prober->functions[i].symbol) + 1);
	if (binaries_ask(source->binaries, binary, ASK_FUNCTIONS, names.data, names.size, &answer) <
		    0 ||
	    !(file = calloc(1, sizeof(*file))))
		return NULL;
	for (size_t i = 0; i < prober->function_count; i++) {
		file->offsets[i] = reader_u64(&answer);
		/* One function can have several names. */
		for (size_t earlier = 0; earlier < i; earlier++)
			if (file->offsets[earlier] == file->offsets[i])
				file->offsets[i] = 0;
	}
	if (hashmap_put(&prober->files, &binary->id, sizeof(binary->id), file) < 0)
		free(TAKE_PTR(file));
	return file;
}

static void attach(struct source *source, struct probed_process *process, const char *program,
		   const struct binary *binary, struct uprobe_request *request)
{
	struct prober *prober = source->state;
	size_t before = process->descriptors.size;

	request->program = sampler_use(source->sampler, program);
	request->path_fd = binary->path_fd;
	request->pid = (pid_t)process->identity.pid;

	/* The kernel reads the probed code in this thread, which must never wait for a server. */
	int r = prober->descriptor_count < MAX_DESCRIPTORS
			? opening_fetch_code(source->guard, binary->path_fd, binary->key.device,
					     request->offsets, request->count)
			: -EMFILE;

	r = r ?: uprobe_attach(request, &process->descriptors);
	prober->descriptor_count += (process->descriptors.size - before) / sizeof(int);
	if (r < 0 && r != -ESRCH) {
		log_warning("cannot probe process %d, whose calls will be missing: %s",
			    request->pid, strerror(-r));
		prober->last_error = r;
		source->given_up++;
	}
}

static bool first_time(struct probed_process *process, const void *key, size_t size)
{
	size_t known = process->examined.count;

	return intern_add(&process->examined, key, size) == (int)known;
}

static void probe_file(struct source *source, struct probed_process *process, struct binary *binary)
{
	struct prober *prober = source->state;
	const struct probed_file *file =
		binary && binary->path_fd >= 0 &&
				first_time(process, &binary->id, sizeof(binary->id))
			? look_up_functions(source, binary)
			: NULL;
	uint64_t offsets[MAX_PROBED_FUNCTIONS];

	if (!file || !file->offsets[0])
		return;
	struct uprobe_request request = { .offsets = offsets, .on_return = true };

	/* Returns first, then from the end, where frees stand: every sampled block is followed. */
	for (size_t i = 0; i < prober->function_count && source->follows_releases; i++)
		if (file->offsets[i] && prober->functions[i].probe_return)
			offsets[request.count++] = file->offsets[i];
	if (request.count)
		attach(source, process, "on_return", binary, &request);
	request = (struct uprobe_request){ .offsets = offsets };
	for (size_t i = prober->function_count; i-- > 0;) {
		const char *program = prober->functions[i].program;

		if (file->offsets[i])
			offsets[request.count++] = file->offsets[i];
		if (request.count &&
		    (!i || !text_equal(prober->functions[i - 1].program, program))) {
			attach(source, process, program, binary, &request);
			request.count = 0;
		}
	}
	prober->attached_files++;
}

static void probe_path(struct source *source, struct probed_process *process, const char *path)
{
	probe_file(source, process,
		   binaries_open_path(source->binaries, (pid_t)process->identity.pid, path));
}

static void probe_mappings(struct source *source, struct probed_process *process)
{
	const struct prober *prober = source->state;
	AUTO_CLEAR(buffer_clear) struct buffer maps = {};
	pid_t pid = (pid_t)process->identity.pid;
	struct maps_line line;

	if (prober->only_file && prober->only_file[0] == '/') {
		probe_path(source, process, prober->only_file);
		return;
	}
	access_read_maps(source->guard, (struct access_target){ pid, pid }, &maps);
	for (char *rest = (char *)maps.data; maps_next(&rest, &line);) {
		struct listed_mapping mapping = { line.start, line.end, line.offset,
						  .kind = CODE_ELF };
		uint64_t key[] = { line.inode, line.device };

		if (line.executable && line.inode && !line.shared &&
		    (!prober->only_file || text_after(basename(line.path), prober->only_file)) &&
		    intern_find(&process->examined, key, sizeof(key)) < 0) {
			struct binary *binary =
				binaries_open(source->binaries, (pid_t[]){ pid, pid }, &mapping);

			/* One that cannot be opened is tried again when more code is mapped. */
			if (binary && first_time(process, key, sizeof(key)))
				probe_file(source, process, binary);
		}
	}
}

static struct probed_process *find_or_add_process(struct prober *prober, uint32_t pid)
{
	struct probed_process *process = hashmap_get(&prober->processes, &pid, sizeof(pid));

	if (!process && (process = calloc(1, sizeof(*process))) &&
	    hashmap_put(&prober->processes, &pid, sizeof(pid), process) < 0)
		free(TAKE_PTR(process));
	if (process)
		process->identity.pid = pid;
	return process;
}

static void remove_processes(struct prober *prober, bool all)
{
	struct buffer descriptors = {};
	struct probed_process *process;

	HASHMAP_FOR_EACH(process, &prober->processes) {
		if (TAKE(process->listed, false) && !all)
			continue;
		buffer_add(&descriptors, process->descriptors.data, process->descriptors.size);
		hashmap_remove(&prober->processes, &process->identity.pid,
			       sizeof(process->identity.pid));
		buffer_clear(&process->descriptors);
		intern_clear(&process->examined);
		free(process);
	}
	prober->descriptor_count -= descriptors.size / sizeof(int);
	(all ? uprobe_detach : uprobe_discard)(&descriptors);
}

static void follow_processes(struct source *source)
{
	struct prober *prober = source->state;
	AUTO_CLEAR(buffer_clear) struct buffer list = {};

	if (sampler_iterate(source->sampler, &list) < 0)
		return;
	for (size_t i = 0; i < list.size / sizeof(struct listed_process); i++) {
		const struct listed_process *listed = (const struct listed_process *)list.data + i;
		struct probed_process *process = (pid_t)listed->pid == getpid()
							 ? NULL
							 : find_or_add_process(prober, listed->pid);

		/* A reused PID is left unlisted for one round, which removes its predecessor. */
		if (!process ||
		    (process->identity.start_ns && process->identity.start_ns != listed->start_ns))
			continue;
		process->listed = true;
		if (process->identity.code_version != listed->code_version) {
			process->identity = *listed;
			probe_mappings(source, process);
		}
	}

	/* One that is held before its exec is not selected yet. */
	struct probed_process *held =
		hashmap_get(&prober->processes, &source->held_pid, sizeof(source->held_pid));

	if (held && !held->identity.start_ns)
		held->listed = true;
	remove_processes(prober, false);
}

static void probe_held_process(struct source *source, const char *const *likely)
{
	struct prober *prober = source->state;
	struct probed_process *process = find_or_add_process(prober, source->held_pid);
	autofree char *command = source->command ? realpath(source->command, NULL) : NULL;

	if (process && command &&
	    (!prober->only_file || text_after(basename(command), prober->only_file)))
		probe_path(source, process, command);
	for (; process && *likely; likely++) {
		glob_t found = {};

		glob(*likely, GLOB_BRACE, NULL, &found);
		for (size_t i = 0; i < found.gl_pathc; i++)
			probe_path(source, process, found.gl_pathv[i]);
		globfree(&found);
	}
}

int prober_start(struct source *source, const char *const *likely, struct problem *problem)
{
	struct prober *prober = source->state;
	int r = source_attach(source, process_programs, problem);

	if (r < 0)
		return r;
	if (source->held_pid)
		probe_held_process(source, likely);
	follow_processes(source);
	prober->allowance = source->probe_budget * BURST_SECONDS;
	prober->checked_ns = monotonic_ns();
	if (prober->last_error && !prober->descriptor_count)
		return problem_set(problem, prober->last_error,
				   "cannot attach a uprobe: %m; that takes a kernel with "
				   "CONFIG_UPROBE_EVENTS, and CAP_SYS_ADMIN");
	return 0;
}

static bool is_within_budget(struct source *source)
{
	struct prober *prober = source->state;
	struct sampler_counters counters = {};
	uint64_t now = monotonic_ns(), elapsed_ms = (now - prober->checked_ns) / MILLISECOND_NS;

	sampler_add_counters(source->sampler, &counters);

	uint64_t calls = counters.calls - TAKE(prober->calls, counters.calls);

	prober->checked_ns += elapsed_ms * MILLISECOND_NS;
	prober->allowance += source->probe_budget * elapsed_ms / 1000;
	if (source->probe_budget && calls > prober->allowance)
		return false;
	prober->allowance = MIN(prober->allowance - calls, source->probe_budget * BURST_SECONDS);
	return true;
}

void prober_tend(struct source *source)
{
	struct prober *prober = source->state;

	if (prober->over_budget)
		return;
	if (is_within_budget(source)) {
		follow_processes(source);
		return;
	}
	log_warning("the probed functions are called more than %llu times a second, which slows "
		    "their programs down; the probes are removed, and the profile ends here for "
		    "them. Raise --probe-budget to accept the cost",
		    (unsigned long long)source->probe_budget);
	prober->over_budget = true;
	source->given_up += prober->processes.count;
	remove_processes(prober, true);
}

void prober_stop(struct source *source)
{
	struct prober *prober = source->state;

	if (!prober)
		return;
	remove_processes(prober, true);
	hashmap_clear(&prober->processes, NULL);
	hashmap_clear(&prober->files, free);
}

void prober_probe_return(struct source *source, pid_t pid, uint64_t caller)
{
	struct prober *prober = source->state;
	struct probed_process *process = hashmap_get(&prober->processes, &pid, sizeof(pid));
	const struct binary *binary = binaries_find(source->binaries, CODE_POINT_FILE(caller));
	uint64_t offset = CODE_POINT_OFFSET(caller) + 1;

	if (process && binary && binary->path_fd >= 0 &&
	    first_time(process, &caller, sizeof(caller)))
		attach(source, process, "on_return", binary,
		       &(struct uprobe_request){ .offsets = &offset, .count = 1 });
}
