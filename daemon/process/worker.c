#include "process/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "process/family.h"

#define LIFELINE_FD (WORKER_SOCKET_FD + 1)
#define END_STEP_MS 2
#define END_STEPS 100

static void choose_environment(char *const *given, char **chosen)
{
	size_t count = 0;

	while (given && *given && count < MAX_WORKER_VARIABLES)
		chosen[count++] = *given++;
	for (char **variable = environ; *variable && !chosen[count]; variable++)
		if (text_after(*variable, "LD_LIBRARY_PATH="))
			chosen[count] = *variable;
}

static int spawn(const struct worker_options *options, int socket, int lifeline, pid_t *pid)
{
	char *arguments[] = { "hostprof", (char *)options->command, NULL };
	char *environment[MAX_WORKER_VARIABLES + 2] = {};
	posix_spawn_file_actions_t actions;
	/* Out of the way of the socket's new place. */
	autoclose int moved = fcntl(lifeline, F_DUPFD_CLOEXEC, LIFELINE_FD);
	int error = moved < 0 ? errno : posix_spawn_file_actions_init(&actions);

	if (error)
		return -error;
	choose_environment(options->variables, environment);
	error = posix_spawn_file_actions_adddup2(&actions, socket, WORKER_SOCKET_FD);
	error = error ?: posix_spawn_file_actions_adddup2(&actions, moved, LIFELINE_FD);
	error = error ?: posix_spawn_file_actions_addclosefrom_np(&actions, LIFELINE_FD + 1);
	error = error ?: posix_spawn_file_actions_addclose(&actions, STDIN_FILENO);
	error = error ?: posix_spawn_file_actions_addclose(&actions, STDOUT_FILENO);
	if (!error && !options->keeps_stderr)
		error = posix_spawn_file_actions_addclose(&actions, STDERR_FILENO);
	error = error ?: posix_spawn(pid, "/proc/self/exe", &actions, NULL, arguments, environment);
	posix_spawn_file_actions_destroy(&actions);
	return -error;
}

/* PR_SET_PDEATHSIG would kill it with the thread that happened to start it. */
static void tie_to(int lifeline, pid_t pid)
{
	fcntl(lifeline, F_SETOWN, pid);
	fcntl(lifeline, F_SETSIG, SIGKILL);
	fcntl(lifeline, F_SETFL, O_ASYNC);
}

int worker_start(const struct worker_options *options, struct worker *worker)
{
	int sockets[2] = { -1, -1 }, pipe_ends[2] = { -1, -1 };
	int r = 0;

	if (socketpair(AF_UNIX, options->socket_type | SOCK_CLOEXEC, 0, sockets) < 0 ||
	    pipe2(pipe_ends, O_CLOEXEC) < 0)
		r = -errno;

	struct worker started = { 0, sockets[0], pipe_ends[1] };

	r = r ?: spawn(options, sockets[1], pipe_ends[0], &started.pid);
	if (r == 0) {
		tie_to(pipe_ends[0], started.pid);
		*worker = started;
	} else {
		worker_kill(&started);
	}
	close_fd(&sockets[1]);
	close_fd(&pipe_ends[0]);
	return r;
}

pid_t worker_kill(struct worker *worker)
{
	if (worker->pid > 0)
		kill(worker->pid, SIGKILL);
	close_fd(&worker->socket);
	close_fd(&worker->lifeline);
	return TAKE(worker->pid, 0);
}

void worker_begin(const char *name)
{
	prctl(PR_SET_NAME, name);
	/* A stop that is meant for the whole service must leave it to name the last samples. */
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
}

uint64_t worker_cpu_ns(pid_t pid)
{
	clockid_t clock;

	return pid > 0 && clock_getcpuclockid(pid, &clock) == 0 ? clock_ns(clock) : 0;
}

bool worker_reap(pid_t pid)
{
	return waitpid(pid, NULL, WNOHANG) != 0;
}

size_t workers_reap(pid_t *pids, size_t count)
{
	for (size_t i = count; i-- > 0;)
		if (worker_reap(pids[i]))
			pids[i] = pids[--count];
	return count;
}

void workers_await(pid_t *pids, size_t count)
{
	struct process_stat stat;

	/* So that their CPU time is counted as ours, and no zombie is left to others. */
	for (int step = 0; step < END_STEPS && count; step++) {
		poll(NULL, 0, END_STEP_MS);
		count = workers_reap(pids, count);
	}
	for (size_t i = 0; i < count; i++)
		if (process_read_stat(pids[i], &stat) == 0 && stat.state == 'D')
			log_warning(
				"process %d is killed, but stays until a file server answers it; "
				"mend or end that server",
				pids[i]);
}
