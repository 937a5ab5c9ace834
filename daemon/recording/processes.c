#include "recording/processes.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "process/family.h"
#include "process/maps.h"

#define MAX_PROCESSES 32768
#define CROWD_OF_PROCESSES (MAX_PROCESSES / 4)
#define MAX_MAPPINGS_FROM_PROC 16384
/* Reading a runtime again is dear, so a quiet process that has one is kept for longer. */
#define RUNTIME_IDLE_NS (300 * SECOND_NS)

struct process *process_new(struct processes *processes, pid_t pid)
{
	struct process *process = malloc(sizeof(*process));

	if (process)
		*process = (struct process){ .key.pid = pid,
					     .number = ++processes->last_number,
					     .threads = { pid, pid },
					     .root_fd = -1,
					     .inner_pid = pid };
	return process;
}

static void settle_succession(struct processes *processes, struct process *added)
{
	struct process *older =
		hashmap_get(&processes->latest_by_pid, &added->key.pid, sizeof(added->key.pid));
	struct process *latest = added;

	if (older && (older->key.start_ns != added->key.start_ns
			      ? older->key.start_ns > added->key.start_ns
			      : older->key.exec_count > added->key.exec_count))
		latest = TAKE(older, added);
	hashmap_put(&processes->latest_by_pid, &latest->key.pid, sizeof(latest->key.pid), latest);
	if (!older)
		return;
	process_publish(processes, older, NULL);
	older->superseded = true;
	older->threads[0] = older->threads[1] = 0;
}

struct process *processes_get(struct processes *processes, const struct record_header *header)
{
	struct process *process =
		hashmap_get(&processes->by_key, &header->process, sizeof(header->process));

	if (!process) {
		if (processes->by_key.count >= MAX_PROCESSES ||
		    !(process = process_new(processes, (pid_t)header->process.pid)))
			return NULL;
		process->key = header->process;
		process->host_pid = header->host_pid;
		if (hashmap_put(&processes->by_key, &process->key, sizeof(process->key), process) <
		    0) {
			free(process);
			return NULL;
		}
		settle_succession(processes, process);
	}
	process->sampled_ns = MAX(process->sampled_ns, header->time_ns);
	return process;
}

void process_publish(struct processes *processes, struct process *process,
		     struct runtime_record *record)
{
	if (!process->host_pid || process->superseded || (!record && !process->published))
		return;
	if (record) {
		record->start_ns = process->key.start_ns;
		record->exec_count = process->key.exec_count;
	}
	process->published =
		kernel_tables_set_runtime(processes->tables, process->host_pid, record) == 0 &&
		record;
}

void process_free(struct processes *processes, struct process *process)
{
	process_publish(processes, process, NULL);
	if (process->known_to_inspector)
		client_tell(processes->client, TELL_FORGET_PROCESS, process->number);
	close_fd(&process->root_fd);
	free(process->executable);
	free(process->cgroup);
	free(process->namespaces);
	free(process->mappings);
	free(process->runtime);
	free(process);
}

static void remove_process(struct processes *processes, struct process *process)
{
	hashmap_remove(&processes->by_key, &process->key, sizeof(process->key));
	if (!process->superseded)
		hashmap_remove(&processes->latest_by_pid, &process->key.pid,
			       sizeof(process->key.pid));
	process_free(processes, process);
}

static bool holds_files(const struct process *process)
{
	return process->runtime || process->root_fd >= 0;
}

void processes_note_ended(struct processes *processes)
{
	bool crowded = processes_crowded(processes);
	struct process *process;

	HASHMAP_FOR_EACH(process, &processes->by_key)
		if (crowded || holds_files(process))
			process->ended =
				process->superseded || process_is_gone((pid_t)process->key.pid);
}

bool processes_crowded(const struct processes *processes)
{
	return processes->by_key.count > CROWD_OF_PROCESSES;
}

void processes_sweep(struct processes *processes)
{
	uint64_t now = monotonic_ns();
	struct process *process;

	HASHMAP_FOR_EACH(process, &processes->by_key) {
		/* In a new epoch the sampler sends its facts again, so nothing is lost with it. */
		bool quiet = FACTS_EPOCH(process->sampled_ns) < FACTS_EPOCH(now - SECOND_NS);

		process->mappings_complete = false;
		if (process->ended ||
		    (holds_files(process) ? now - process->sampled_ns > RUNTIME_IDLE_NS : quiet)) {
			remove_process(processes, process);
		} else if (process->runtime_state == RUNTIME_STATE_ABSENT) {
			/* Its next sample in generated code brings a new list of mappings. */
			process_publish(processes, process, NULL);
			process->runtime_state = RUNTIME_STATE_UNSEEN;
		}
	}
}

void processes_clear(struct processes *processes)
{
	struct process *process;

	HASHMAP_FOR_EACH(process, &processes->by_key)
		remove_process(processes, process);
	hashmap_clear(&processes->by_key, NULL);
	hashmap_clear(&processes->latest_by_pid, NULL);
}

static void replace_text(char **text, const char *with, size_t longest)
{
	char *copy = with[0] ? strndup(with, longest) : NULL;

	if (copy) {
		free(*text);
		*text = copy;
	}
}

void process_take_facts(struct process *process, const struct facts_record *facts)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};

	replace_text(&process->executable, facts->executable, sizeof(facts->executable));
	for (size_t i = facts->cgroup_depth; i-- > 0;) {
		buffer_add_byte(&text, '/');
		buffer_add(&text, facts->cgroup[i], strnlen(facts->cgroup[i], CGROUP_NAME_SIZE));
	}
	/* An exiting process has left its cgroup for the root; what was known of it stands. */
	replace_text(&process->cgroup, buffer_text(&text), text.size);

	buffer_truncate(&text, 0);
	for (size_t i = 0; i < facts->level_count; i++) {
		const struct pid_level *level = &facts->levels[i];

		buffer_printf(&text, "%s%u:%llu:%u", i ? "," : "", level->inode, level->birth_ns,
			      level->pid);
		process->inner_pid = (pid_t)level->pid;
	}
	replace_text(&process->namespaces, buffer_text(&text), text.size);
}

static void set_mappings(struct process *process, const void *mappings, size_t count, bool complete)
{
	struct listed_mapping *copy = reallocarray(process->mappings, count + 1, sizeof(*copy));

	if (!copy)
		return;
	process->mappings = memcpy(copy, mappings, count * sizeof(*copy));
	process->mapping_count = count;
	process->mappings_complete = complete;
}

void process_take_mappings(struct process *process, const struct mappings_record *listing)
{
	/* Without a copy of its stack a sample lists one mapping; an earlier one may need the rest.
	 */
	if (listing->count != 1 || listing->complete || !process->mapping_count) {
		set_mappings(process, listing->mappings, listing->count, listing->complete);
		return;
	}
	struct listed_mapping *same = process_find_mapping(process, listing->mappings[0].start);

	if (!same || same->start != listing->mappings[0].start ||
	    same->end != listing->mappings[0].end)
		process->mappings_complete = false;
	if (!same && process->mapping_count < MAX_MAPPINGS_FROM_PROC) {
		struct listed_mapping *grown =
			reallocarray(process->mappings, process->mapping_count + 1, sizeof(*grown));

		if (grown) {
			process->mappings = grown;
			same = &grown[process->mapping_count++];
		}
	}
	if (same)
		*same = listing->mappings[0];
}

int process_complete_mappings(struct processes *processes, struct process *process)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};
	AUTO_CLEAR(buffer_clear) struct buffer list = {};
	struct maps_line line;

	if (process->mappings_complete)
		return 0;
	int r = access_read_maps(processes->guard, process_target(process), &text);

	if (r < 0 || !text.size)
		r = access_read_maps(
			processes->guard,
			(struct access_target){ (pid_t)process->key.pid, process->threads[1] },
			&text);
	if (r < 0 || !text.size)
		return r < 0 ? r : -ESRCH;
	for (char *rest = (char *)text.data;
	     maps_next(&rest, &line) &&
	     list.size < MAX_MAPPINGS_FROM_PROC * sizeof(struct listed_mapping);) {
		const struct listed_mapping *known =
			line.executable ? process_find_mapping(process, line.start) : NULL;
		struct listed_mapping mapping = { line.start, line.end, line.offset,
						  .kind = line.inode && !line.shared
								  ? CODE_ELF
								  : CODE_GENERATED };

		if (!line.executable)
			continue;
		if (text_equal(line.path, "[vdso]"))
			mapping.kind = CODE_VDSO;
		if (known && known->start == line.start && known->offset == line.offset &&
		    (!kernel_tables_are_blind(processes->tables) || known->key.inode == line.inode))
			mapping.key = known->key;
		text_copy(mapping.name, sizeof(mapping.name), basename(line.path));
		buffer_add(&list, &mapping, sizeof(mapping));
	}
	set_mappings(process, buffer_text(&list), list.size / sizeof(struct listed_mapping), true);
	return buffer_status(&list);
}

struct listed_mapping *process_find_mapping(const struct process *process, uint64_t address)
{
	for (size_t i = 0; i < process->mapping_count; i++)
		if (address >= process->mappings[i].start && address < process->mappings[i].end)
			return &process->mappings[i];
	return NULL;
}

int process_describe(const struct process *process, const char *name, uint32_t owner,
		     struct process_facts *facts, struct labels *labels)
{
	char pid[16], uid[16];

	*facts = (struct process_facts){ (pid_t)process->key.pid, process->key.start_ns, name,
					 process->executable ?: "", process->cgroup ?: "/" };
	snprintf(pid, sizeof(pid), "%u", process->key.pid);
	snprintf(uid, sizeof(uid), "%u", owner);

	const char *texts[][2] = {
		{ LABEL_PID, pid },
		{ LABEL_PROCESS, name },
		{ LABEL_EXECUTABLE, facts->executable },
		{ LABEL_OWNER_UID, owner == NO_OWNER ? NULL : uid },
		{ LABEL_OWNER_NAMESPACES, process->namespaces },
	};
	int r = 0;

	for (size_t i = 0; i < ARRAY_SIZE(texts) && r == 0; i++)
		r = labels_set(labels, texts[i][0], texts[i][1]);
	return r;
}
