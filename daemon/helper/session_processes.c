/* Requests about processes: their runtimes and their JIT maps. */
#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "helper/session.h"
#include "inspector/jit_map.h"
#include "process/maps.h"

/* Readers take many small, close steps. The blocks last for one request. */
#define BLOCK_SIZE 1024
#define BLOCK_COUNT 64

struct held_process {
	int memory_fd;
	struct memory memory;
	struct held_file *file;
	struct runtime_target target;
	const struct runtime *runtime;
	void *instance;
	struct buffer maps, mappings;
	struct jit_map *jit_maps[JIT_DUMP + 1];
	struct block_cache *cache;
};

struct block_cache {
	uint64_t addresses[BLOCK_COUNT];
	uint8_t bytes[BLOCK_COUNT][BLOCK_SIZE];
};

static int read_process(void *context, uint64_t address, void *to, size_t size)
{
	const struct held_process *process = context;
	struct block_cache *cache = process->cache;
	uint64_t block = address - address % BLOCK_SIZE;
	size_t slot = address / BLOCK_SIZE % BLOCK_COUNT;

	if (!cache || !block || address + size > block + BLOCK_SIZE)
		return file_read_at(process->memory_fd, to, size, address);
	if (cache->addresses[slot] != block) {
		int r = file_read_at(process->memory_fd, cache->bytes[slot], BLOCK_SIZE, block);

		cache->addresses[slot] = r < 0 ? 0 : block;
		if (r < 0)
			return r;
	}
	memcpy(to, cache->bytes[slot] + (address - block), size);
	return 0;
}

static void renew_budget(struct held_process *process)
{
	process->memory = (struct memory){ read_process, process, MEMORY_READ_BUDGET, false };
}

static struct held_process *find_process(struct session *session, uint32_t number)
{
	return hashmap_get(&session->processes, &number, sizeof(number));
}

static struct held_process *find_or_add_process(struct session *session, uint32_t number)
{
	struct held_process *process = find_process(session, number);

	if (process || !(process = calloc(1, sizeof(*process))))
		return process;
	process->memory_fd = -1;
	if (hashmap_put(&session->processes, &number, sizeof(number), process) == 0)
		return process;
	free(process);
	return NULL;
}

int answer_forget_process(struct session *session, struct request *request, struct buffer *answer)
{
	struct held_process *process =
		hashmap_remove(&session->processes, &request->subject, sizeof(request->subject));

	if (!process)
		return 0;
	if (process->instance)
		process->runtime->detach(process->instance);
	session_release_file(session, process->file);
	close_fd(&process->memory_fd);
	buffer_clear(&process->maps);
	buffer_clear(&process->mappings);
	for (size_t i = 0; i < ARRAY_SIZE(process->jit_maps); i++)
		jit_map_free(process->jit_maps[i]);
	free(process);
	return 0;
}

static int read_mappings(struct held_process *process, struct reader *text)
{
	size_t size = reader_left(text);
	struct maps_line line;

	buffer_truncate(&process->maps, 0);
	buffer_truncate(&process->mappings, 0);
	buffer_add(&process->maps, reader_bytes(text, size), size);
	for (char *rest = (char *)process->maps.data; maps_next(&rest, &line);) {
		struct runtime_mapping mapping = { line.start, line.end, line.offset,
						   line.executable, line.path };

		buffer_add(&process->mappings, &mapping, sizeof(mapping));
	}
	process->target.mappings = (const void *)process->mappings.data;
	process->target.mapping_count = process->mappings.size / sizeof(struct runtime_mapping);
	return buffer_status(&process->maps) ?: buffer_status(&process->mappings);
}

static int attach(struct session *session, struct held_process *process,
		  const struct runtime_question *question, struct problem *problem)
{
	struct held_file *file = session_use_file(session, question->file);
	uint64_t address;

	process->runtime = runtime_get(question->runtime);
	if (!file || !process->runtime)
		return problem_set(problem, -ENOENT, "its file is not open");
	/* A mapping starts at a page, which may still belong to the segment before the code. */
	uint64_t offset = MAX(question->offset, image_info(file->image)->code_start);

	if (image_address_of(file->image, offset, &address) < 0)
		return problem_set(problem, -ENOEXEC, "it is not mapped as its file describes");
	file->references++;
	session_release_file(session, process->file);
	process->file = file;
	process->target.memory = &process->memory;
	process->target.image = file->image;
	process->target.bias = question->start + (offset - question->offset) - address;
	process->target.finder = &session->finder;
	return process->runtime->attach(&process->target, &process->instance, problem);
}

int answer_runtime(struct session *session, struct request *request, struct buffer *answer)
{
	struct held_process *process = find_or_add_process(session, request->subject);
	struct runtime_question question;
	struct runtime_answer found = {};
	struct problem problem = {};

	reader_copy(&request->payload, &question, sizeof(question));
	if (!process || read_mappings(process, &request->payload) < 0)
		return -ENOMEM;
	if (request->fd >= 0) {
		close_fd(&process->memory_fd);
		process->memory_fd = TAKE_FD(request->fd);
	}
	renew_budget(process);

	int r = process->instance ? 0 : attach(session, process, &question, &problem);

	renew_budget(process);
	if (r == 0)
		r = process->runtime->describe(process->instance, &found.description, &problem);
	text_copy(found.problem, sizeof(found.problem), problem.text);
	buffer_add(answer, &found, sizeof(found));
	return r;
}

int answer_managed_names(struct session *session, struct request *request, struct buffer *answer)
{
	struct held_process *process = find_process(session, request->subject);
	struct block_cache cache;

	if (!process || !process->instance)
		return -ENOENT;
	memset(cache.addresses, 0, sizeof(cache.addresses));
	process->cache = &cache;
	while (reader_left(&request->payload)) {
		struct managed_frame frame;

		reader_copy(&request->payload, &frame, sizeof(frame));
		renew_budget(process);
		process->runtime->name_frame(process->instance, &frame, &session->names);
		session_give_names(session, answer);
	}
	process->cache = NULL;
	return 0;
}

int answer_open_jit_map(struct session *session, struct request *request, struct buffer *answer)
{
	struct held_process *process = find_or_add_process(session, request->subject);
	enum jit_map_format format = reader_u32(&request->payload) ? JIT_DUMP : JIT_PERF_MAP;

	if (!process)
		return -ENOMEM;
	jit_map_free(TAKE_PTR(process->jit_maps[format]));
	return jit_map_open(TAKE_FD(request->fd), format, &process->jit_maps[format]);
}

int answer_jit_names(struct session *session, struct request *request, struct buffer *answer)
{
	const struct held_process *process = find_process(session, request->subject);

	if (!process)
		return -ENOENT;
	struct jit_map *dump = process->jit_maps[JIT_DUMP], *map = process->jit_maps[JIT_PERF_MAP];

	if (dump)
		jit_map_refresh(dump);
	if (map)
		jit_map_refresh(map);
	while (reader_left(&request->payload)) {
		uint64_t address = reader_u64(&request->payload);

		if (!(dump && jit_map_name(dump, address, &session->names)) && map)
			jit_map_name(map, address, &session->names);
		session->names.kind = FRAME_JIT;
		session_give_names(session, answer);
	}
	return 0;
}
