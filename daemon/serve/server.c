#include "serve/server.h"

#include <malloc.h>
#include <sys/eventfd.h>

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "serve/listener.h"
#include "serve/routes.h"

#define CONNECTION_MEMORY 16384 /* which bounds a request's line and headers */
#define CONNECTION_STACK (1 << 20)
/* Two run at once, and each takes up to three times its result while that is thinned or encoded. */
#define QUERIES_IN_MEMORY_LIMIT 12
#define LAST_ANSWERS_NS (500 * MILLISECOND_NS)

struct listener {
	struct service *service;
	struct connections *connections;
	struct MHD_Daemon *daemon;
	int fd;
	bool is_socket;
};

struct server {
	struct service service;
	struct listener tcp, local;
	char address[LISTENER_ADDRESS_SIZE];
	char *socket_path;
};

/* A connection carries one request, so that is made and freed with it. */
static void on_connection(void *context, struct MHD_Connection *http, void **slot,
			  enum MHD_ConnectionNotificationCode code)
{
	struct listener *listener = context;
	struct request *request = *slot;

	if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
		if (request && request->connection)
			connections_remove(listener->connections, request->connection);
		free(TAKE_PTR(*slot));
		return;
	}
	request = *slot = calloc(1, sizeof(*request));
	if (!request)
		return;

	int fd = libmhd.get_connection_info(http, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;

	*request = (struct request){ listener->service, http, .on_socket = listener->is_socket };
	if (listener->is_socket)
		caller_identify(fd, &request->caller);
	request->connection = connections_add(listener->connections, fd,
					      listener->is_socket ? &request->caller : NULL);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *http, const char *path,
				  const char *method, const char *version, const char *upload,
				  size_t *upload_size, void **slot)
{
	struct request *request =
		libmhd.get_connection_info(http, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
			->socket_context;

	if (!request || !request->connection || *slot)
		return MHD_NO;
	*slot = request;
	request_allow(request, CONNECTION_REPLY_NS);
	return routes_dispatch(request, method, path) < 0 ? MHD_NO : MHD_YES;
}

static void on_completed(void *context, struct MHD_Connection *http, void **slot,
			 enum MHD_RequestTerminationCode code)
{
	struct request *request = *slot;

	if (!request || !request->ticket.lane)
		return;
	admission_leave(&request->service->admission, &request->ticket);
	malloc_trim(0);
}

static int start_listener(struct listener *listener, struct problem *problem)
{
	if (listener->fd < 0)
		return 0;
	listener->daemon = libmhd.start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL,
		NULL, on_request, listener, MHD_OPTION_LISTEN_SOCKET, listener->fd,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, listener, MHD_OPTION_NOTIFY_COMPLETED,
		on_completed, NULL, MHD_OPTION_CONNECTION_LIMIT,
		(unsigned)(CONNECTIONS_MAX + CONNECTIONS_MAX_CLOSING),
		MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)(CONNECTION_REQUEST_NS / SECOND_NS),
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
		MHD_OPTION_THREAD_STACK_SIZE, (size_t)CONNECTION_STACK, MHD_OPTION_END);
	if (!listener->daemon)
		return problem_set(
			problem, -EAGAIN,
			"cannot start the HTTP server; check the limits on threads and files");
	listener->fd = -1; /* the library closes it */
	return 0;
}

static int open_tcp(struct server *server, const struct settings *settings, struct problem *problem)
{
	AUTO_CLEAR(buffer_clear) struct buffer path = {};
	struct service *service = &server->service;
	char host[HOST_NAME_MAX + 1] = "";

	server->tcp.fd = listener_open_tcp(settings->http.listen, server->address, problem);
	if (server->tcp.fd < 0)
		return server->tcp.fd;
	if (gethostname(host, sizeof(host) - 1) == 0 && *host)
		text_list_add(&service->hosts, host);
	text_list_add_all(&service->hosts, text_list_items(&settings->http.hosts),
			  settings->http.hosts.count);
	buffer_printf(&path, "%s/token", settings->store.directory);

	int result = token_load(settings->http.token_file ?: buffer_text(&path), service->token,
				problem);

	/* A full disk must not keep the daemon from sampling. No token then matches. */
	if (result == -ENOSPC || result == -EDQUOT) {
		log_warning("%s; the page stays closed until a restart", problem->text);
		return 0;
	}
	return result;
}

int server_new(const struct settings *settings, struct server **out, struct problem *problem)
{
	struct server *server = *out = calloc(1, sizeof(*server));

	if (!server)
		return problem_set(problem, -ENOMEM, "%m");

	struct service *service = &server->service;

	server->tcp = (struct listener){ service, &service->tcp, .fd = -1 };
	server->local = (struct listener){ service, &service->local, .fd = -1, .is_socket = true };
	pthread_mutex_init(&service->tcp.lock, NULL);
	pthread_mutex_init(&service->local.lock, NULL);
	pthread_mutex_init(&service->admission.lock, NULL);
	pthread_cond_init(&service->admission.freed, NULL);
	service->query_memory = settings->memory_limit / QUERIES_IN_MEMORY_LIMIT;
	service->store_directory = strdup(settings->store.directory);
	service->stopping = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	server_configure(server, settings);

	int result = service->store_directory && service->stopping >= 0
			     ? 0
			     : problem_set(problem, -errno, "cannot start the HTTP server: %m");

	if (result == 0 && (settings->http.listen || settings->socket.path))
		result = libmhd_load(problem);
	if (result == 0 && settings->http.listen)
		result = open_tcp(server, settings, problem);
	if (result == 0 && settings->socket.path) {
		server->local.fd = listener_open_unix(settings->socket.path, problem);
		result = MIN(server->local.fd, 0);
		server->socket_path = result == 0 ? strdup(settings->socket.path) : NULL;
	}
	if (result < 0)
		server_free(TAKE_PTR(*out));
	return result;
}

int server_start(struct server *server, const struct server_host *host, struct problem *problem)
{
	server->service.host = *host;
	return start_listener(&server->tcp, problem) ?: start_listener(&server->local, problem);
}

void server_configure(struct server *server, const struct settings *settings)
{
	server->service.interval_ns = settings->interval_ns;
	admission_configure(&server->service.admission, &settings->socket);
}

void server_sweep(struct server *server)
{
	connections_sweep(&server->service.tcp);
	connections_sweep(&server->service.local);
}

const char *server_address(const struct server *server)
{
	return *server->address ? server->address : NULL;
}

const char *server_token(const struct server *server)
{
	return server->service.token;
}

void server_interrupt(struct server *server)
{
	admission_close(&server->service.admission);
	eventfd_write(server->service.stopping, 1);
}

/* A recording that was cut short still gets to send what it has. */
static void stop_listener(struct listener *listener)
{
	const struct timespec step = timespec_of(10 * MILLISECOND_NS);
	uint64_t deadline = monotonic_ns() + LAST_ANSWERS_NS;

	while (listener->is_socket && connections_serving(listener->connections) &&
	       monotonic_ns() < deadline)
		nanosleep(&step, NULL);
	if (listener->daemon)
		libmhd.stop_daemon(listener->daemon);
	close_fd(&listener->fd);
}

void server_free(struct server *server)
{
	if (!server)
		return;
	server_interrupt(server);
	if (server->socket_path)
		unlink(server->socket_path);
	stop_listener(&server->tcp);
	stop_listener(&server->local);
	close_fd(&server->service.stopping);
	text_list_clear(&server->service.hosts);
	text_list_clear(&server->service.admission.events);
	free(server->service.store_directory);
	free(server->socket_path);
	free(server);
}
