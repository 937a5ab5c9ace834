#include "binary/client.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "binary/downloader.h"
#include "process/access.h"
#include "process/family.h"
#include "process/worker.h"

/* It is hung when it has slept for so long without an answer, or worked for so long on one. */
#define SLEEP_DEADLINE_NS (3 * SECOND_NS)
#define WORK_DEADLINE_NS (30 * SECOND_NS)
#define HURRIED_DEADLINE_NS (2 * SECOND_NS)
#define WAIT_STEP_MS 250
#define MAX_FINDS_PER_QUESTION 2048
#define MAX_UNREAPED 32
#define KEPT_ANSWER_BYTES (256 * 1024UL)
#define DEBUG_FILES_SUBJECT SUBJECT_DEVICE(0)

struct client {
	struct client_options options;
	char *debug_directories;
	struct downloader *downloader;
	struct worker inspector;
	uint32_t generation;
	pid_t unreaped[MAX_UNREAPED]; /* killed, but perhaps still stuck in the kernel */
	size_t unreaped_count;
	uint64_t ended_cpu_ns;
	struct buffer answer;
	_Atomic uint64_t hurried_since_ns;
};

static void reap(struct client *client)
{
	client->unreaped_count = workers_reap(client->unreaped, client->unreaped_count);
}

static void end_inspector(struct client *client)
{
	if (client->inspector.pid <= 0)
		return;
	client->ended_cpu_ns += worker_cpu_ns(client->inspector.pid);
	client->unreaped[client->unreaped_count++] = worker_kill(&client->inspector);
	client->generation++;
}

static int spawn(struct client *client)
{
	struct worker_options options = { INSPECTOR_COMMAND, SOCK_STREAM, log_enabled(LOG_DEBUG) };
	struct timeval patience = { .tv_sec = SLEEP_DEADLINE_NS / SECOND_NS };

	reap(client);

	int r = client->unreaped_count < MAX_UNREAPED ? worker_start(&options, &client->inspector)
						      : -EAGAIN;

	if (r < 0)
		return r;
	setsockopt(client->inspector.socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	thread_make_prompt(client->inspector.pid);
	return 0;
}

struct vigil {
	uint64_t first_cpu_ns, last_cpu_ns, slept_ns, checked_ns;
};

static bool is_out_of_time(const struct client *client)
{
	uint64_t since = client->hurried_since_ns;

	return since && monotonic_ns() - since > HURRIED_DEADLINE_NS;
}

/* By its own progress rather than by the clock, so that a busy host does not condemn a file. */
static bool is_hung(const struct client *client, struct vigil *vigil)
{
	uint64_t now = monotonic_ns();
	struct process_stat stat;

	if (now - vigil->checked_ns < WAIT_STEP_MS * MILLISECOND_NS)
		return false;
	uint64_t cpu = worker_cpu_ns(client->inspector.pid);
	bool runs = cpu != vigil->last_cpu_ns ||
		    (process_read_stat(client->inspector.pid, &stat) == 0 && stat.state == 'R');

	vigil->checked_ns = now;
	vigil->first_cpu_ns = vigil->first_cpu_ns ?: cpu;
	vigil->last_cpu_ns = cpu;
	vigil->slept_ns = runs ? 0 : vigil->slept_ns + WAIT_STEP_MS * MILLISECOND_NS;
	return vigil->slept_ns >= SLEEP_DEADLINE_NS || cpu - vigil->first_cpu_ns > WORK_DEADLINE_NS;
}

static int receive(struct client *client, struct vigil *vigil, void *to, size_t size)
{
	struct pollfd watched[] = { { client->inspector.socket, POLLIN },
				    { client->options.attention_fd, POLLIN } };

	for (size_t done = 0; done < size;) {
		if (poll(watched, ARRAY_SIZE(watched), WAIT_STEP_MS) < 0)
			continue;
		if (watched[1].revents)
			client->options.attend(client->options.context);
		if (watched[0].revents) {
			ssize_t got = message_receive_part(client->inspector.socket,
							   (char *)to + done, size - done, NULL);

			if (got <= 0)
				return -ECHILD;
			done += got;
		} else if (is_out_of_time(client)) {
			return -ECANCELED;
		} else if (is_hung(client, vigil)) {
			return -ETIMEDOUT;
		}
	}
	return 0;
}

static int find_on_host(struct client *client, const char *name)
{
	autofree char *directories = strdup(client->debug_directories);
	int fd = -ENOENT;

	for (char *rest = directories, *directory; fd < 0 && (directory = strsep(&rest, ":"));) {
		autoclose int root = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

		fd = access_pack_file(
			client->options.guard,
			&(struct wanted_file){
				root, name, DEBUG_FILES_SUBJECT, { .must_be_binary = true } });
	}
	return fd;
}

static int answer_find(struct client *client, const struct question *question,
		       enum finder_place place)
{
	const char *name = buffer_text(&client->answer);
	autoclose int fd = -ENOENT;

	if (place == FIND_IN_TARGET)
		fd = access_pack_file(client->options.guard,
				      &(struct wanted_file){ question->root_fd,
							     name,
							     question->guard_subject,
							     { .must_be_binary = true } });
	else if (place == FIND_ON_HOST)
		fd = find_on_host(client, name);
	else if (client->downloader && strlen(name) < BUILD_ID_TEXT_SIZE &&
		 !name[strspn(name, "0123456789abcdef")])
		fd = downloader_open(client->downloader, name);

	int r = message_send(
		client->inspector.socket,
		&(struct message_header){ .type = MESSAGE_ANSWER, .status = MIN(fd, 0) }, NULL, fd);

	return r < 0 ? -ECHILD : 0;
}

/* Gives 0 and the answer's header, or why the inspector has to go. */
static int converse(struct client *client, const struct question *question,
		    struct message_header *header)
{
	struct vigil vigil = { .checked_ns = monotonic_ns() };

	*header = (struct message_header){ question->type, question->subject, 0, question->size };
	if (message_send(client->inspector.socket, header, question->payload, question->fd) < 0)
		return -ECHILD;
	for (int finds = 0; finds < MAX_FINDS_PER_QUESTION; finds++) {
		int r = receive(client, &vigil, header, sizeof(*header));

		if (client->answer.capacity > KEPT_ANSWER_BYTES)
			buffer_clear(&client->answer);
		buffer_truncate(&client->answer, 0);
		if (r < 0)
			return r;
		if (header->size > LARGEST_MESSAGE || !buffer_extend(&client->answer, header->size))
			return -ECHILD;
		if ((r = receive(client, &vigil, client->answer.data, header->size)) < 0 ||
		    header->type == MESSAGE_ANSWER)
			return r;
		if (header->type != MESSAGE_FIND ||
		    answer_find(client, question, header->subject) < 0)
			return -ECHILD;
	}
	return -ECHILD;
}

static int start_inspector(struct client *client)
{
	struct question configure = {
		ASK_CONFIGURE, 0, &client->options.limits, sizeof(client->options.limits), -1, -1
	};
	struct message_header header = {};
	int r = spawn(client) ?: converse(client, &configure, &header) ?: header.status;

	if (r < 0)
		end_inspector(client);
	return r;
}

int client_ask(struct client *client, const struct question *question, struct reader *answer)
{
	struct message_header header;

	*answer = reader_of(NULL, 0);
	if (question->size > LARGEST_MESSAGE)
		return -E2BIG;
	if (is_out_of_time(client) || (client->inspector.pid <= 0 && start_inspector(client) < 0))
		return -ECANCELED;

	int r = converse(client, question, &header);

	if (r < 0) {
		log_debug("the inspector %s, and is replaced", r == -ECHILD ? "died" : "is late");
		end_inspector(client);
		return r;
	}
	*answer = reader_of(client->answer.data, client->answer.size);
	/* Only this file may say what has become of the inspector. */
	if (header.status > 0 || header.status < -4095 || header.status == -ECHILD ||
	    header.status == -ECANCELED)
		return -EBADMSG;
	return header.status;
}

void client_tell(struct client *client, enum message_type type, uint32_t subject)
{
	if (client->inspector.pid > 0 &&
	    message_send(client->inspector.socket, &(struct message_header){ type, subject }, NULL,
			 -1) < 0)
		end_inspector(client);
	reap(client);
}

int client_new(const struct client_options *options, struct client **out, struct problem *problem)
{
	struct client *client = calloc(1, sizeof(*client));
	int r = 0;

	if (!client)
		return problem_set(problem, -ENOMEM, "%m");
	*client = (struct client){ .options = *options, .inspector = NO_WORKER, .generation = 1 };
	client->debug_directories = strdup(options->debug_directories ?: "/usr/lib/debug");
	if (!client->debug_directories)
		r = problem_set(problem, -ENOMEM, "%m");
	else if ((r = start_inspector(client)) < 0)
		problem_refused(problem, PROBLEM_SANDBOX, r,
				"cannot start the inspector in its sandbox");
	else if (options->debuginfod_urls && options->debuginfod_urls[0] &&
		 (r = downloader_new(options->debuginfod_urls, options->debuginfod_cache,
				     &client->downloader)) < 0)
		problem_set(problem, r, "cannot start the process that asks debuginfod: %m");
	if (r < 0) {
		client_free(client);
		return r;
	}
	*out = client;
	return 0;
}

void client_free(struct client *client)
{
	if (!client)
		return;
	end_inspector(client);
	workers_await(client->unreaped, client->unreaped_count);
	downloader_free(client->downloader);
	buffer_clear(&client->answer);
	free(client->debug_directories);
	free(client);
}

uint32_t client_generation(const struct client *client)
{
	return client->generation;
}

bool client_is_downloading(struct client *client)
{
	return client->downloader && downloader_is_busy(client->downloader);
}

void client_hurry(struct client *client)
{
	uint64_t never = 0;

	atomic_compare_exchange_strong(&client->hurried_since_ns, &never, monotonic_ns());
}

void client_set_limits(struct client *client, const struct inspector_limits *limits)
{
	struct question question = { ASK_NEW_LIMITS, 0, limits, sizeof(*limits), -1, -1 };
	struct reader answer;

	if (memcmp(limits, &client->options.limits, sizeof(*limits)) == 0)
		return;
	client->options.limits = *limits;
	if (client->inspector.pid > 0)
		client_ask(client, &question, &answer);
}

void client_renew(struct client *client)
{
	end_inspector(client);
}

static pid_t downloader_of(const struct client *client)
{
	return client->downloader ? downloader_pid(client->downloader) : 0;
}

uint64_t client_resident_bytes(const struct client *client)
{
	return process_resident_bytes(client->inspector.pid) +
	       process_resident_bytes(downloader_of(client));
}

uint64_t client_cpu_ns(const struct client *client)
{
	return client->ended_cpu_ns + worker_cpu_ns(client->inspector.pid) +
	       worker_cpu_ns(downloader_of(client));
}
