/* The processes that have been sampled lately. */
#pragma once

#include "base/hashmap.h"
#include "binary/binaries.h"
#include "process/access.h"
#include "process/facts.h"
#include "profile/labels.h"

enum runtime_state {
	RUNTIME_STATE_UNSEEN,
	RUNTIME_STATE_ABSENT,
	RUNTIME_STATE_STARTING,
	RUNTIME_STATE_ATTACHED,
	RUNTIME_STATE_FAILED,
};

struct process_runtime {
	struct runtime_question question;
	struct runtime_answer answer;
	uint32_t generation; /* of the inspector that is attached, or 0 */
	unsigned deaths;     /* of the inspector, in a row */
	uint64_t due_ns, pause_ns;
};

struct process {
	struct process_key key;
	uint32_t number; /* the inspector's name for it */
	uint32_t host_pid;
	pid_t threads[2]; /* the last one sampled, then the first */
	uint64_t sampled_ns;
	bool superseded; /* its PID now runs another program, so /proc says nothing of it */
	bool ended;
	char *executable, *cgroup, *namespaces;

	struct listed_mapping *mappings;
	size_t mapping_count;
	bool mappings_complete;

	enum runtime_state runtime_state;
	struct process_runtime *runtime; /* from RUNTIME_STATE_STARTING on */
	bool published;                  /* it has a runtime record in the kernel */

	/* Kept from the first sample in generated code, since its JIT map may be read after its
	 * end. */
	int root_fd;
	uid_t uid;
	pid_t inner_pid;
	uint32_t jit_generations[2]; /* by enum jit_map_format */
	bool knows_uid, jit_failed;
	bool known_to_inspector;
};

struct processes {
	struct hashmap by_key, latest_by_pid;
	uint32_t last_number;
	struct guard *guard;
	struct client *client;
	struct kernel_tables *tables;
	struct binaries *binaries;
};

/* Finds or adds the record's process. NULL when there is no room. */
struct process *processes_get(struct processes *processes, const struct record_header *header);
/* Comes before a drain, which then holds the last samples of those that it finds ended. */
void processes_note_ended(struct processes *processes);
/* Forgets those that have ended or gone quiet. No sample may refer to them any more. */
void processes_sweep(struct processes *processes);
bool processes_crowded(const struct processes *processes);
void processes_clear(struct processes *processes);
void process_free(struct processes *processes, struct process *process);
/* A process that no sample has named, for a survey. */
struct process *process_new(struct processes *processes, pid_t pid);

static inline struct access_target process_target(const struct process *process)
{
	return (struct access_target){ (pid_t)process->key.pid, process->threads[0] };
}

void process_take_facts(struct process *process, const struct facts_record *facts);
void process_take_mappings(struct process *process, const struct mappings_record *listing);
/* Replaces an incomplete list with the one in /proc. */
int process_complete_mappings(struct processes *processes, struct process *process);
/* Valid until the inspector is next asked, when a newer list can arrive. */
struct listed_mapping *process_find_mapping(const struct process *process, uint64_t address);
/* A NULL record withdraws it. */
void process_publish(struct processes *processes, struct process *process,
		     struct runtime_record *record);
/* The labels that need nothing but the kernel's word. */
int process_describe(const struct process *process, const char *name, uint32_t owner,
		     struct process_facts *facts, struct labels *labels);
