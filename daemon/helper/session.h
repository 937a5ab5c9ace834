/* What the inspector holds for the core, and its answers. */
#pragma once

#include "base/hashmap.h"
#include "base/reader.h"
#include "helper/protocol.h"

struct held_file {
	struct image *image;
	unsigned references; /* the core's, and one for each attached process */
	uint64_t last_use;
	size_t counted_bytes;
};

struct session {
	struct inspector_limits limits;
	struct finder finder;
	struct hashmap files, processes;
	uint64_t uses;
	size_t cached_bytes;
	struct frame_names names;
};

struct request {
	uint32_t subject;
	int fd; /* a handler that keeps it takes it */
	struct reader payload;
};

/* Each gives the answer's status. */
typedef int request_handler(struct session *session, struct request *request,
			    struct buffer *answer);
request_handler answer_new_limits;
request_handler answer_open_file, answer_rows, answer_names, answer_functions, answer_close_file;
request_handler answer_runtime, answer_managed_names, answer_open_jit_map, answer_jit_names,
	answer_forget_process;

/* NULL when the core has not opened it. */
struct held_file *session_use_file(struct session *session, uint32_t number);
void session_release_file(struct session *session, struct held_file *file);
/* Moves the session's names into an answer. */
void session_give_names(struct session *session, struct buffer *answer);
