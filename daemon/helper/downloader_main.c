/* The debuginfod client: reads build IDs from its socket, and echoes each when it has finished. */
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "helper/inspector.h"
#include "inspector/image.h"

#define LIBRARY "libdebuginfod.so.1"
#define DEFAULT_MAX_BYTES "2147483648"
#define DEFAULT_MAX_SECONDS "600"

/* Loaded here alone: it brings a second HTTP and TLS stack, which would cost every process. */
struct library {
	__typeof__(debuginfod_begin) *begin;
	__typeof__(debuginfod_set_progressfn) *set_progressfn;
	__typeof__(debuginfod_find_debuginfo) *find_debuginfo;
	__typeof__(debuginfod_end) *end;
};

static bool load_library(struct library *library)
{
	void *handle = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);

	if (!handle)
		return false;
	library->begin = dlsym(handle, "debuginfod_begin");
	library->set_progressfn = dlsym(handle, "debuginfod_set_progressfn");
	library->find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo");
	library->end = dlsym(handle, "debuginfod_end");
	return library->begin && library->set_progressfn && library->find_debuginfo && library->end;
}

static bool drop_privileges(void)
{
	cap_t none = cap_init();
	bool dropped = none && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !cap_set_proc(none);

	cap_free(none);
	return dropped;
}

/* Called about once a second during a transfer, which a true result abandons. */
static int parent_has_gone(debuginfod_client *client, long done, long total)
{
	struct pollfd parent = { .fd = STDIN_FILENO };

	return poll(&parent, 1, 0) > 0;
}

static void serve(const struct library *library, debuginfod_client *client)
{
	char build_id[BUILD_ID_TEXT_SIZE];
	ssize_t size;

	while ((size = recv(STDIN_FILENO, build_id, sizeof(build_id) - 1, 0)) > 0) {
		int fd;

		build_id[size] = '\0';
		fd = library->find_debuginfo(client, (const unsigned char *)build_id, 0, NULL);
		if (fd >= 0)
			close(fd);
		else if (fd != -ENOENT)
			log_warning("Cannot download the debug file %s: %s. Check the debuginfod "
				    "URLs, and that the cache directory is writable",
				    build_id, strerror(-fd));
		if (send(STDIN_FILENO, build_id, (size_t)size, MSG_NOSIGNAL) < 0)
			return;
	}
}

int downloader_main(void)
{
	struct library library;
	debuginfod_client *client;
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	prctl(PR_SET_NAME, "hostprof-fetch");
	if (!drop_privileges()) {
		log_error("The debuginfod client cannot drop its privileges: %m");
		return EXIT_FAILURE;
	}
	if (!load_library(&library)) {
		log_error("Cannot load " LIBRARY ": install elfutils' debuginfod client library");
		return EXIT_FAILURE;
	}
	setenv("DEBUGINFOD_MAXSIZE", DEFAULT_MAX_BYTES, 0);
	setenv("DEBUGINFOD_MAXTIME", DEFAULT_MAX_SECONDS, 0);
	client = library.begin();
	if (!client)
		return EXIT_FAILURE;
	library.set_progressfn(client, parent_has_gone);
	serve(&library, client);
	library.end(client);
	return EXIT_SUCCESS;
}
