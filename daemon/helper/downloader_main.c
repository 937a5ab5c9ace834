/* The debuginfod client: reads build IDs from its socket, and echoes each when it has finished. */
#include <elfutils/debuginfod.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/library.h"
#include "base/log.h"
#include "helper/mains.h"
#include "inspector/image.h"

#define DEFAULT_MAX_BYTES "2147483648"
#define DEFAULT_MAX_SECONDS "600"

/* Loaded here alone: it brings a second HTTP and TLS stack, which would cost every process. */
struct debuginfod {
	__typeof__(debuginfod_begin) *begin;
	__typeof__(debuginfod_find_debuginfo) *find_debuginfo;
	__typeof__(debuginfod_end) *end;
};

static int load_library(struct debuginfod *debuginfod, struct problem *problem)
{
	const struct library_function functions[] = {
		{ "debuginfod_begin", &debuginfod->begin },
		{ "debuginfod_find_debuginfo", &debuginfod->find_debuginfo },
		{ "debuginfod_end", &debuginfod->end },
		{},
	};
	struct library library = { "libdebuginfod.so.1", "downloading debug files",
				   "libdebuginfod1 (on Fedora, elfutils-debuginfod-client)",
				   functions };

	return library_load(&library, problem);
}

static bool drop_privileges(void)
{
	cap_t none = cap_init();
	bool dropped = none && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !cap_set_proc(none);

	cap_free(none);
	return dropped;
}

static void serve(const struct debuginfod *library, debuginfod_client *client)
{
	char build_id[BUILD_ID_TEXT_SIZE];
	ssize_t size;

	while ((size = recv(WORKER_SOCKET_FD, build_id, sizeof(build_id) - 1, 0)) > 0) {
		int fd;

		build_id[size] = '\0';
		fd = library->find_debuginfo(client, (const unsigned char *)build_id, 0, NULL);
		if (fd >= 0)
			close(fd);
		else if (fd != -ENOENT)
			log_warning("Cannot download the debug file %s: %s. Check the debuginfod "
				    "URLs, and that the cache directory is writable",
				    build_id, strerror(-fd));
		if (send(WORKER_SOCKET_FD, build_id, (size_t)size, MSG_NOSIGNAL) < 0)
			return;
	}
}

int downloader_main(void)
{
	struct debuginfod library;
	struct problem problem;
	debuginfod_client *client;

	worker_begin("hostprof-fetch");
	if (!drop_privileges()) {
		log_error("The debuginfod client cannot drop its privileges: %m");
		return EXIT_FAILURE;
	}
	if (load_library(&library, &problem) < 0) {
		log_error("%s", problem.text);
		return EXIT_FAILURE;
	}
	setenv("DEBUGINFOD_MAXSIZE", DEFAULT_MAX_BYTES, 0);
	setenv("DEBUGINFOD_MAXTIME", DEFAULT_MAX_SECONDS, 0);
	client = library.begin();
	if (!client)
		return EXIT_FAILURE;
	serve(&library, client);
	library.end(client);
	return EXIT_SUCCESS;
}
