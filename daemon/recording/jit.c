#include "recording/jit.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "binary/opening.h"
#include "inspector/jit_map.h"
#include "process/access.h"
#include "process/family.h"
#include "symbols/answer.h"

static int pack_perf_map(struct processes *processes, const struct process *process)
{
	char path[64];
	/* A restarted container often has the same PID, and may have kept its predecessor's file.
	 */
	uint64_t started_ns = realtime_ns() - (clock_ns(CLOCK_BOOTTIME) - process->key.start_ns);
	struct wanted_file wanted = {
		process->root_fd,
		path,
		SUBJECT_PROCESS(process->key.pid),
		{ .check_origin = true, .owner = process->uid, .not_before_ns = started_ns }
	};

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", process->inner_pid);
	return access_pack_file(processes->guard, &wanted);
}

/* A JIT maps its dump as code, for the very purpose of being found. */
static int pack_jit_dump(struct processes *processes, const struct process *process)
{
	char name[64], path[80];

	snprintf(name, sizeof(name), "jit-%d.dump", process->inner_pid);
	for (size_t i = 0; i < process->mapping_count; i++) {
		struct listed_mapping mapping = process->mappings[i];
		struct opened_file file;

		if (!text_equal(mapping.name, name))
			continue;
		mapping.key = (struct file_key){}; /* it grows */
		if (opening_by_mapping(processes->guard, processes->tables, process->threads[0],
				       &mapping, &file) == 0) {
			autoclose int path_fd = file.path_fd;

			return opening_pack(processes->guard, path_fd, file.key.device);
		}
		snprintf(path, sizeof(path), "/tmp/%s", name);
		return access_pack_file(
			processes->guard,
			&(struct wanted_file){ process->root_fd,
					       path,
					       SUBJECT_PROCESS(process->key.pid),
					       { .check_origin = true, .owner = process->uid } });
	}
	return -ENOENT;
}

static bool jit_open(struct processes *processes, struct process *process, uint32_t format)
{
	struct question question = { ASK_OPEN_JIT_MAP,
				     process->number,
				     &format,
				     sizeof(format),
				     -1,
				     -1,
				     SUBJECT_PROCESS(process->key.pid) };
	struct reader answer;

	if (process->jit_failed ||
	    process->jit_generations[format] == client_generation(processes->client))
		return !process->jit_failed;
	question.fd = format == JIT_DUMP ? pack_jit_dump(processes, process)
					 : pack_perf_map(processes, process);
	if (question.fd < 0)
		return false;
	process->known_to_inspector = true;

	int r = client_ask(processes->client, &question, &answer);

	close_fd(&question.fd);
	if (r == 0)
		process->jit_generations[format] = client_generation(processes->client);
	return r == 0;
}

void jit_prepare(struct processes *processes, struct process *process)
{
	if (process->knows_uid)
		return;
	for (int i = 0; i < 2 && !process->knows_uid; i++) {
		int64_t uid = process_read_status(process->threads[i], "Uid");

		if (process->root_fd < 0)
			process->root_fd = access_open_root(process->threads[i]);
		process->uid = (uid_t)MAX(uid, 0);
		process->knows_uid = uid >= 0 && process->root_fd >= 0;
	}
	jit_open(processes, process, JIT_DUMP);
	jit_open(processes, process, JIT_PERF_MAP);
}

static uint32_t unnamed_location(const struct process *process, struct lexicon *lexicon,
				 uint64_t address)
{
	const struct listed_mapping *mapping = process_find_mapping(process, address);
	char label[sizeof(mapping->name) + 32] = "[generated code]";

	if (mapping && mapping->kind == CODE_ELF)
		snprintf(label, sizeof(label), "%s+0x%llx", mapping->name,
			 address - mapping->start + mapping->offset);
	return lexicon_unnamed_location(lexicon, FRAME_JIT, label);
}

void jit_name(struct processes *processes, struct process *process, struct lexicon *lexicon,
	      const uint64_t *addresses, uint32_t *locations, size_t count)
{
	struct profile *names = lexicon_profile(lexicon);
	bool has_dump = jit_open(processes, process, JIT_DUMP);
	bool has_map = jit_open(processes, process, JIT_PERF_MAP) || has_dump;
	struct reader answer = reader_of(NULL, 0);

	for (size_t i = 0; i < count; i++) {
		struct answered_frame frame;

		if (has_map && !process->jit_failed && i % MAX_FRAMES_PER_REQUEST == 0) {
			struct question question = { ASK_JIT_NAMES,
						     process->number,
						     addresses + i,
						     MIN(count - i, MAX_FRAMES_PER_REQUEST) *
							     sizeof(*addresses),
						     -1,
						     -1 };

			process->jit_failed =
				client_ask(processes->client, &question, &answer) == -ETIMEDOUT;
		}
		if (answer_read_frame(&answer, names, &frame) == 0 && frame.location.line_count)
			locations[i] = profile_add_location(names, &frame.location);
		else
			locations[i] = unnamed_location(process, lexicon, addresses[i]);
	}
}
