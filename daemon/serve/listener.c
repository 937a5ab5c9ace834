#include "serve/listener.h"

#include <libgen.h>
#include <netdb.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "config/address.h"
#include "serve/client.h"

#define BACKLOG 64
#define SOCKET_TYPE (SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK)

static void describe(int fd, char bound[LISTENER_ADDRESS_SIZE])
{
	struct sockaddr_storage address = {};
	socklen_t size = sizeof(address);
	char host[INET6_ADDRSTRLEN] = "", port[8] = "";

	getsockname(fd, (struct sockaddr *)&address, &size);
	getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	if (address.ss_family == AF_INET6)
		snprintf(bound, LISTENER_ADDRESS_SIZE, "[%s]:%s",
			 text_equal(host, "::") ? "::1" : host, port);
	else
		snprintf(bound, LISTENER_ADDRESS_SIZE, "%s:%s",
			 text_equal(host, "0.0.0.0") ? "127.0.0.1" : host, port);
}

int listener_open_tcp(const char *text, char bound[LISTENER_ADDRESS_SIZE], struct problem *problem)
{
	struct sockaddr_storage address = {};
	const int on = 1;

	if (address_parse(text, &address, problem) < 0)
		return -EINVAL;

	autoclose int fd = socket(address.ss_family, SOCKET_TYPE, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, BACKLOG) < 0)
		return problem_set(
			problem, -errno,
			"cannot listen on %s: %m; choose another address with --listen, or "
			"--listen off",
			text);
	describe(fd, bound);
	return TAKE_FD(fd);
}

static int clear_the_way(const char *path, struct problem *problem)
{
	autofree char *copy = strdup(path);
	const char *directory = copy ? dirname(copy) : ".";
	struct stat status;

	if (mkdir(directory, 0755) == 0)
		chmod(directory, 0755); /* whatever the umask */
	if (lstat(path, &status) < 0)
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return problem_set(
			problem, -EEXIST,
			"%s exists and is not a socket; choose another path with --socket", path);

	autoclose int other = client_connect(path, NULL);

	if (other != -ECONNREFUSED && other != -EACCES)
		return problem_set(
			problem, -EADDRINUSE,
			"another daemon answers at %s; stop it, choose another path with "
			"--socket, or use --socket off",
			path);
	unlink(path);
	return 0;
}

int listener_open_unix(const char *path, struct problem *problem)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int result = clear_the_way(path, problem);

	if (result < 0)
		return result;
	text_copy(address.sun_path, sizeof(address.sun_path), path);

	autoclose int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
	/* A chmod afterwards would follow whatever had been put at the path meanwhile. */
	mode_t mask = umask(0111);

	result = fd < 0 ? -1 : bind(fd, (struct sockaddr *)&address, sizeof(address));
	umask(mask);
	if (result < 0 || listen(fd, BACKLOG) < 0)
		return problem_set(
			problem, -errno,
			"cannot make the socket %s: %m; choose another path with --socket, "
			"or --socket off",
			path);
	return TAKE_FD(fd);
}
