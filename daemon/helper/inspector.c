/* The inspector's loop: one request at a time, until the core hangs up. */
#include <malloc.h>

#include "base/array.h"
#include "helper/mains.h"
#include "helper/sandbox.h"
#include "helper/session.h"

#define KEPT_BUFFER_BYTES (256 * 1024UL)

static int ask_for_file(void *context, enum finder_place place, const char *name)
{
	struct message_header header = { .type = MESSAGE_FIND,
					 .subject = place,
					 .size = strlen(name) };
	int fd = -1;

	if (message_send(WORKER_SOCKET_FD, &header, name, -1) < 0 ||
	    message_receive_all(WORKER_SOCKET_FD, &header, sizeof(header), &fd) < 0)
		_exit(EXIT_FAILURE);
	return fd >= 0 ? fd : header.status < 0 ? header.status : -EMFILE;
}

static int answer_configure(struct session *session, struct request *request, struct buffer *answer)
{
	reader_copy(&request->payload, &session->limits, sizeof(session->limits));
	return sandbox_enter(session->limits.address_space_bytes);
}

static request_handler *const handlers[] = {
	[ASK_CONFIGURE] = answer_configure,
	[ASK_NEW_LIMITS] = answer_new_limits,
	[ASK_OPEN_FILE] = answer_open_file,
	[ASK_ROWS] = answer_rows,
	[ASK_NAMES] = answer_names,
	[ASK_FUNCTIONS] = answer_functions,
	[ASK_RUNTIME] = answer_runtime,
	[ASK_MANAGED_NAMES] = answer_managed_names,
	[ASK_OPEN_JIT_MAP] = answer_open_jit_map,
	[ASK_JIT_NAMES] = answer_jit_names,
	[TELL_CLOSE_FILE] = answer_close_file,
	[TELL_FORGET_PROCESS] = answer_forget_process,
};

static void empty(struct buffer *buffer)
{
	if (buffer->capacity > KEPT_BUFFER_BYTES)
		buffer_clear(buffer);
	buffer_truncate(buffer, 0);
}

static int serve_one(struct session *session, struct buffer *payload, struct buffer *answer)
{
	struct message_header header;
	struct request request = { .fd = -1 };

	if (message_receive_all(WORKER_SOCKET_FD, &header, sizeof(header), &request.fd) < 0 ||
	    header.type >= ARRAY_SIZE(handlers) || !buffer_extend(payload, header.size) ||
	    message_receive_all(WORKER_SOCKET_FD, payload->data, header.size, NULL) < 0)
		return -EPIPE;
	request.subject = header.subject;
	request.payload = reader_of(payload->data, payload->size);

	int status = handlers[header.type](session, &request, answer);

	close_fd(&request.fd);
	if (header.type >= TELL_CLOSE_FILE)
		return 0;
	if (answer->failed || answer->size > LARGEST_MESSAGE) {
		status = -ENOMEM;
		buffer_clear(answer);
	}
	header = (struct message_header){ .type = MESSAGE_ANSWER,
					  .status = status,
					  .size = answer->size };
	return message_send(WORKER_SOCKET_FD, &header, answer->data, -1);
}

int inspector_main(void)
{
	struct session session = { .finder = { .open = ask_for_file } };
	struct buffer payload = {}, answer = {};

	worker_begin("hostprof-read");
	/* Large tables then go back to the kernel when they are freed. */
	mallopt(M_MMAP_THRESHOLD, (int)KEPT_BUFFER_BYTES * 2);
	while (serve_one(&session, &payload, &answer) == 0) {
		empty(&payload);
		empty(&answer);
	}
	_exit(EXIT_SUCCESS);
}
