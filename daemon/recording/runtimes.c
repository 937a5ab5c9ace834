#include "recording/runtimes.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "process/access.h"
#include "symbols/answer.h"

#define FIRST_PAUSE_NS MILLISECOND_NS
#define LONGEST_PAUSE_NS (5 * SECOND_NS)
/* A runtime that takes longer than this to start no longer makes each of its samples cold. */
#define PATIENCE_NS (500 * MILLISECOND_NS)
#define MAX_FILES_EXAMINED 512

const struct runtime_description *runtimes_description(const struct process *process)
{
	return process->runtime_state == RUNTIME_STATE_ATTACHED
		       ? &process->runtime->answer.description
		       : NULL;
}

static void publish_kind(struct processes *processes, struct process *process,
			 enum runtime_kind kind)
{
	process_publish(processes, process, &(struct runtime_record){ .kind = kind });
}

static int add_question(struct processes *processes, struct process *process,
			struct buffer *payload)
{
	AUTO_CLEAR(buffer_clear) struct buffer maps = {};
	int r = access_read_maps(processes->guard, process_target(process), &maps);

	if (r < 0 || !maps.size)
		return r < 0 ? r : -ESRCH;
	buffer_add(payload, &process->runtime->question, sizeof(process->runtime->question));
	buffer_add(payload, maps.data, maps.size);
	return buffer_status(payload);
}

static int ask_inspector(struct processes *processes, struct process *process,
			 struct runtime_answer *found)
{
	struct process_runtime *runtime = process->runtime;
	struct binary *binary = binaries_find(processes->binaries, runtime->question.file);
	bool attached = runtime->generation == client_generation(processes->client);
	AUTO_CLEAR(buffer_clear) struct buffer payload = {};
	struct reader answer;

	if (add_question(processes, process, &payload) < 0) {
		process->threads[0] = process->threads[1];
		if (add_question(processes, process, &payload) < 0)
			return -ESRCH;
	}
	if (!attached) {
		struct listed_mapping *mapping =
			process_find_mapping(process, runtime->question.start);

		if (mapping && mapping->kind == CODE_ELF)
			binary = binaries_open(processes->binaries, process->threads, mapping);
		if (!binary || binaries_hand_over(processes->binaries, binary) < 0)
			return -EAGAIN;
	}
	if (process->root_fd < 0)
		process->root_fd = access_open_root(process->threads[0]);

	autoclose int memory =
		attached ? -1
			 : access_open_memory(processes->guard, process_target(process),
					      process->key.start_ns);
	struct question question = { ASK_RUNTIME,
				     process->number,
				     payload.data,
				     payload.size,
				     memory,
				     process->root_fd,
				     SUBJECT_PROCESS(process->key.pid) };

	if (!attached && memory < 0) {
		if (memory == -EACCES || memory == -EPERM)
			text_copy(found->problem, sizeof(found->problem),
				  "its memory may not be read; give hostprof CAP_SYS_PTRACE and "
				  "CAP_DAC_READ_SEARCH");
		return found->problem[0] ? memory : -ESRCH;
	}
	process->known_to_inspector = true;

	int r = client_ask(processes->client, &question, &answer);

	reader_copy(&answer, found, sizeof(*found));
	found->problem[sizeof(found->problem) - 1] = 0;
	found->description.version[sizeof(found->description.version) - 1] = 0;
	found->description.loop_count = MIN(found->description.loop_count, RUNTIME_MAX_LOOP_RANGES);
	return r == 0 && answer.failed ? -EBADMSG : r;
}

static void read_runtime(struct processes *processes, struct process *process)
{
	struct process_runtime *runtime = process->runtime;
	struct runtime_answer found = {};
	int r = ask_inspector(processes, process, &found);

	/* One death of the inspector may have had another cause. */
	runtime->deaths = r == -ECHILD ? runtime->deaths + 1 : 0;

	bool passing = r == -EAGAIN || r == -ESRCH || r == -ECANCELED || runtime->deaths == 1;

	runtime->pause_ns = MIN(runtime->pause_ns * 2 ?: FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
	runtime->due_ns = monotonic_ns() + runtime->pause_ns;
	if (r == 0) {
		runtime->answer = found;
		runtime->answer.description.record.kind = runtime->question.runtime;
		runtime->generation = client_generation(processes->client);
		process->runtime_state = RUNTIME_STATE_ATTACHED;
		process_publish(processes, process, &runtime->answer.description.record);
	} else if (!passing) {
		text_copy(runtime->answer.problem, sizeof(runtime->answer.problem),
			  found.problem[0] ? found.problem : strerror(-r));
		log_debug("process %u has native frames only: %s", process->key.pid,
			  runtime->answer.problem);
		process->runtime_state = RUNTIME_STATE_FAILED;
		publish_kind(processes, process, RUNTIME_UNREAD);
	} else if (process->runtime_state == RUNTIME_STATE_STARTING) {
		text_copy(runtime->answer.problem, sizeof(runtime->answer.problem), found.problem);
		if (runtime->pause_ns >= PATIENCE_NS)
			publish_kind(processes, process, RUNTIME_UNREAD);
	}
}

static void read_if_due(struct processes *processes, struct process *process)
{
	struct process_runtime *runtime = process->runtime;

	if (!runtime || process->runtime_state == RUNTIME_STATE_FAILED) {
		/* The kernel's table may have been full. */
		if (!process->published)
			publish_kind(processes, process, runtime ? RUNTIME_UNREAD : RUNTIME_NONE);
		return;
	}
	if (process->runtime_state == RUNTIME_STATE_ATTACHED &&
	    !runtime->answer.description.provisional &&
	    runtime->generation == client_generation(processes->client) && process->published)
		return;
	if (monotonic_ns() >= runtime->due_ns)
		read_runtime(processes, process);
}

void runtimes_attend_to(struct processes *processes, struct process *process,
			const struct binary *binary, const struct listed_mapping *mapping)
{
	if (!process->runtime && (process->runtime = calloc(1, sizeof(*process->runtime)))) {
		process->runtime->question =
			(struct runtime_question){ binary->id, binary->runtime, mapping->start,
						   mapping->offset };
		process->runtime_state = RUNTIME_STATE_STARTING;
		process_publish(processes, process, NULL);
	}
	read_if_due(processes, process);
}

void runtimes_attend(struct processes *processes, struct process *process)
{
	if (process->runtime_state != RUNTIME_STATE_UNSEEN) {
		read_if_due(processes, process);
		return;
	}
	process_complete_mappings(processes, process);
	for (size_t i = 0, examined = 0;
	     i < process->mapping_count && examined < MAX_FILES_EXAMINED; i++) {
		struct listed_mapping mapping = process->mappings[i];
		struct binary *binary =
			mapping.kind == CODE_ELF
				? binaries_open(processes->binaries, process->threads, &mapping)
				: NULL;

		if (!binary)
			continue;
		examined++;
		binaries_prepare(processes->binaries, binary);
		if (binary->runtime) {
			runtimes_attend_to(processes, process, binary, &mapping);
			return;
		}
	}
	process->runtime_state = RUNTIME_STATE_ABSENT;
	publish_kind(processes, process, RUNTIME_NONE);
}

static void ask_names(struct processes *processes, struct process *process, struct lexicon *lexicon,
		      const struct managed_frame *frames, size_t count)
{
	struct question question = { ASK_MANAGED_NAMES,
				     process->number,
				     frames,
				     count * sizeof(*frames),
				     -1,
				     process->root_fd,
				     SUBJECT_PROCESS(process->key.pid) };
	struct profile *names = lexicon_profile(lexicon);
	struct answered_frame frame;
	struct reader answer;
	int r = client_ask(processes->client, &question, &answer);

	if (r == -ETIMEDOUT) {
		text_copy(process->runtime->answer.problem,
			  sizeof(process->runtime->answer.problem), "reading its memory hung");
		process->runtime_state = RUNTIME_STATE_FAILED;
		publish_kind(processes, process, RUNTIME_UNREAD);
	}
	for (size_t i = 0; r == 0 && i < count && answer_read_frame(&answer, names, &frame) == 0;
	     i++) {
		if (frame.hidden)
			*lexicon_managed_slot(lexicon, process->number, &frames[i]) =
				LEXICON_HIDDEN;
		else if (frame.location.line_count)
			*lexicon_managed_slot(lexicon, process->number, &frames[i]) =
				profile_add_location(names, &frame.location) + 1;
	}
}

void runtimes_name_frames(struct processes *processes, struct process *process,
			  struct lexicon *lexicon, const __u64 *words, size_t count)
{
	struct managed_frame unknown[MAX_FRAMES_PER_REQUEST];

	for (size_t i = 0; i < count && runtimes_description(process) &&
			   process->runtime->generation == client_generation(processes->client);) {
		size_t unknown_count = 0;

		for (; i < count && unknown_count < ARRAY_SIZE(unknown);
		     i += WORD_LENGTH(words[i])) {
			if (WORD_KIND(words[i]) < WORD_MANAGED)
				continue;
			struct managed_frame frame = managed_frame_at(&words[i]);
			bool repeated = unknown_count && memcmp(&frame, &unknown[unknown_count - 1],
								sizeof(frame)) == 0;

			if (!repeated && *lexicon_managed_slot(lexicon, process->number, &frame) ==
						 LEXICON_UNKNOWN)
				unknown[unknown_count++] = frame;
		}
		if (unknown_count)
			ask_names(processes, process, lexicon, unknown, unknown_count);
	}
}

bool runtimes_status(const struct process *process, struct runtime_status *status)
{
	const struct process_runtime *runtime = process->runtime;

	if (!runtime)
		return false;
	const char *version = runtime->answer.description.version;

	*status = (struct runtime_status){ .pid = (pid_t)process->key.pid };
	text_copy(status->runtime, sizeof(status->runtime),
		  version[0] ? version : runtime_get(runtime->question.runtime)->name);
	if (process->runtime_state != RUNTIME_STATE_ATTACHED)
		text_copy(status->problem, sizeof(status->problem),
			  runtime->answer.problem[0] ? runtime->answer.problem
						     : "it has not finished starting");
	return true;
}
