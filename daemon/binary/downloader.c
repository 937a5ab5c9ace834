/*
 * The child fills elfutils' cache directory and only says when it has finished with a build ID.
 * The file is then taken from the cache, so one that was fetched earlier needs no child at all.
 */
#include "binary/downloader.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/directory.h"
#include "base/file.h"
#include "base/hashmap.h"
#include "base/log.h"
#include "base/text.h"
#include "inspector/image.h"
#include "process/worker.h"

#define MAX_REQUESTS 4096
#define RETRY_MISSING_NS (600 * SECOND_NS)
#define RESTART_DELAY_NS (10 * SECOND_NS)

struct request {
	uint64_t answered_ns; /* 0 while the child has it */
	char build_id[BUILD_ID_TEXT_SIZE];
};

struct downloader {
	char *urls_variable, *cache_variable;
	const char *cache_directory;
	struct hashmap requests;
	struct worker child;
	uint64_t next_start_ns;
};

static int format_cache_variable(const char *directory, char **out)
{
	const char *suffix = "";

	if (!directory || !directory[0])
		directory = getenv("DEBUGINFOD_CACHE_PATH");
	if (!directory && (directory = getenv("XDG_CACHE_HOME")))
		suffix = "/debuginfod_client";
	if (!directory && (directory = getenv("HOME")))
		suffix = "/.cache/debuginfod_client";
	return asprintf(out, "DEBUGINFOD_CACHE_PATH=%s%s", directory ?: "/var/cache/hostprof",
			suffix);
}

int downloader_new(const char *urls, const char *cache_directory, struct downloader **out)
{
	AUTO(downloader_free) struct downloader *downloader = calloc(1, sizeof(*downloader));
	char *variable;
	int error;

	if (!downloader)
		return -ENOMEM;
	downloader->child = NO_WORKER;
	if (asprintf(&variable, "DEBUGINFOD_URLS=%s", urls) < 0)
		return -ENOMEM;
	downloader->urls_variable = variable;
	if (format_cache_variable(cache_directory, &variable) < 0)
		return -ENOMEM;
	downloader->cache_variable = variable;
	downloader->cache_directory = strchr(variable, '=') + 1;
	error = directory_make(downloader->cache_directory, 0700);
	if (error)
		return error;
	*out = TAKE_PTR(downloader);
	return 0;
}

static void stop_child(struct downloader *downloader)
{
	if (downloader->child.pid)
		waitpid(worker_kill(&downloader->child), NULL, 0);
	hashmap_clear(&downloader->requests, free);
}

void downloader_free(struct downloader *downloader)
{
	if (!downloader)
		return;
	stop_child(downloader);
	free(downloader->urls_variable);
	free(downloader->cache_variable);
	free(downloader);
}

pid_t downloader_pid(const struct downloader *downloader)
{
	return downloader->child.pid;
}

static void choose_environment(const struct downloader *downloader, char **chosen)
{
	size_t count = 0;

	chosen[count++] = downloader->urls_variable;
	chosen[count++] = downloader->cache_variable;
	for (char **variable = environ; *variable && count < MAX_WORKER_VARIABLES; variable++) {
		const char *proxy = strcasestr(*variable, "_proxy=");

		if (text_after(*variable, "DEBUGINFOD_") || text_after(*variable, "SSL_CERT_") ||
		    (proxy && proxy < strchr(*variable, '=')))
			chosen[count++] = *variable;
	}
	chosen[count] = NULL;
}

static bool start_child(struct downloader *downloader)
{
	char *variables[MAX_WORKER_VARIABLES + 1];
	struct worker_options options = { DOWNLOADER_COMMAND, SOCK_SEQPACKET, true, variables };
	int error;

	if (downloader->child.pid || monotonic_ns() < downloader->next_start_ns)
		return downloader->child.pid;
	downloader->next_start_ns = monotonic_ns() + RESTART_DELAY_NS;
	choose_environment(downloader, variables);
	error = worker_start(&options, &downloader->child);
	if (error)
		log_warning("Cannot start the debuginfod client: %s", strerror(-error));
	return !error;
}

static void take_answers(struct downloader *downloader)
{
	for (int i = 0; i < MAX_REQUESTS && downloader->child.pid; i++) {
		char build_id[BUILD_ID_TEXT_SIZE];
		ssize_t size =
			recv(downloader->child.socket, build_id, sizeof(build_id), MSG_DONTWAIT);
		struct request *request;

		if (size < 0 && (errno == EAGAIN || errno == EINTR))
			return;
		if (size <= 0) {
			log_warning("The debuginfod client has ended; it is started again on need");
			stop_child(downloader);
			return;
		}
		request = hashmap_get(&downloader->requests, build_id, (size_t)size);
		if (request)
			request->answered_ns = monotonic_ns();
	}
}

bool downloader_is_busy(struct downloader *downloader)
{
	const struct request *request;

	take_answers(downloader);
	HASHMAP_FOR_EACH(request, &downloader->requests)
		if (!request->answered_ns)
			return true;
	return false;
}

static int open_cached(const struct downloader *downloader, const char *build_id)
{
	autoclose int root = open(downloader->cache_directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	char path[BUILD_ID_TEXT_SIZE + sizeof("/debuginfo")];
	autoclose int fd = -1;
	struct stat status;

	snprintf(path, sizeof(path), "%s/debuginfo", build_id);
	fd = file_open_in_root(root, path);
	/* An empty file records that no server had it. */
	return fd < 0 || fstat(fd, &status) || !status.st_size ? -ENOENT : TAKE_FD(fd);
}

static void forget_answered(struct downloader *downloader)
{
	struct request *request;

	HASHMAP_FOR_EACH(request, &downloader->requests) {
		if (request->answered_ns)
			free(hashmap_remove(&downloader->requests, request->build_id,
					    strlen(request->build_id)));
	}
}

static int ask_child(struct downloader *downloader, const char *build_id, size_t size)
{
	struct request *request;

	if (downloader->requests.count >= MAX_REQUESTS)
		forget_answered(downloader);
	if (!start_child(downloader))
		return -ENOENT;
	/* While the child is behind, the caller's next question is the retry. */
	if (downloader->requests.count >= MAX_REQUESTS ||
	    send(downloader->child.socket, build_id, size, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		return -EINPROGRESS;
	request = calloc(1, sizeof(*request));
	if (!request || hashmap_put(&downloader->requests, build_id, size, request)) {
		free(request);
		return -ENOENT;
	}
	text_copy(request->build_id, sizeof(request->build_id), build_id);
	return -EINPROGRESS;
}

int downloader_open(struct downloader *downloader, const char *build_id_hex)
{
	size_t size = strspn(build_id_hex, "0123456789abcdef");
	struct request *request;
	int fd;

	if (!size || size % 2 || size >= BUILD_ID_TEXT_SIZE || build_id_hex[size])
		return -ENOENT;
	take_answers(downloader);
	fd = open_cached(downloader, build_id_hex);
	if (fd >= 0)
		return fd;
	request = hashmap_get(&downloader->requests, build_id_hex, size);
	if (request && !request->answered_ns)
		return -EINPROGRESS;
	if (request && monotonic_ns() - request->answered_ns < RETRY_MISSING_NS)
		return -ENOENT;
	free(hashmap_remove(&downloader->requests, build_id_hex, size));
	return ask_child(downloader, build_id_hex, size);
}
