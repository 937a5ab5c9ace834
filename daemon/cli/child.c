#include "cli/child.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"

#define DEFAULT_SEARCH_PATH "/usr/local/bin:/usr/bin:/bin"
#define WAIT_STEP_NS (10 * MILLISECOND_NS)

static int check_runnable(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0 || access(path, X_OK) < 0)
		return -errno;
	return S_ISREG(status.st_mode) ? 0 : -EACCES;
}

static int find_program(const char *name, struct buffer *path)
{
	const char *rest = getenv("PATH") ?: DEFAULT_SEARCH_PATH;

	if (strchr(name, '/')) {
		buffer_add_text(path, name);
		return check_runnable(name);
	}
	for (bool more = true; more;) {
		int length = (int)strcspn(rest, ":");

		buffer_truncate(path, 0);
		buffer_printf(path, "%.*s/%s", length ?: 1, length ? rest : ".", name);
		if (check_runnable(buffer_text(path)) == 0)
			return 0;
		more = rest[length];
		rest += length + more;
	}
	return -ENOENT;
}

static int refuse(const char *name, int error, struct problem *problem)
{
	return problem_set(problem, error, "cannot run %s: %m; %s", name,
			   error == -ENOENT
				   ? "check its spelling, PATH and, for a script, its #! line"
				   : "check that it is an executable file");
}

_Noreturn static void wait_then_exec(int gate, const char *path, char *const *arguments)
{
	char go;

	if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) == 1) {
		execvp(path, arguments);

		int error = errno;

		send(gate, &error, sizeof(error), MSG_NOSIGNAL);
	}
	_exit(EXIT_NOT_FOUND);
}

int child_hold(struct child *child, char *const *arguments, struct problem *problem)
{
	struct buffer path = {};
	int result = find_program(arguments[0], &path) ?: buffer_status(&path);
	int gate[2];

	child->path = (char *)path.data;
	if (result < 0)
		return refuse(arguments[0], result, problem);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0)
		return problem_set(problem, -errno, "cannot start %s: %m", arguments[0]);

	autoclose int ours = gate[0];
	autoclose int theirs = gate[1];
	/* Where our parent ignored SIGCHLD, the kernel would discard the status. */
	sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
	pid_t pid = fork();

	if (pid < 0)
		return problem_set(problem, -errno, "cannot start %s: %m", arguments[0]);
	if (pid == 0) {
		signal(SIGCHLD, inherited);
		close(ours);
		wait_then_exec(theirs, child->path, arguments);
	}
	child->pid = pid;
	child->gate = TAKE_FD(ours);
	child->held = true;
	return 0;
}

int child_release(struct child *child, struct problem *problem)
{
	autoclose int gate = child->gate;
	int error = 0;

	child->held = false;
	send(gate, "", 1, MSG_NOSIGNAL);
	if (TEMP_FAILURE_RETRY(read(gate, &error, sizeof(error))) != sizeof(error))
		return 0;
	waitpid(child->pid, NULL, 0);
	return refuse(child->path, -error, problem);
}

bool child_wait(struct child *child, uint64_t timeout_ns)
{
	const struct timespec step = timespec_of(WAIT_STEP_NS);
	uint64_t deadline = monotonic_ns() + timeout_ns;
	int status;

	while (!child->ended) {
		if (waitpid(child->pid, &status, WNOHANG) == child->pid) {
			child->ended = true;
			child->status = WIFEXITED(status) ? WEXITSTATUS(status)
							  : STATUS_OF_SIGNAL + WTERMSIG(status);
		} else if (monotonic_ns() >= deadline) {
			return false;
		} else {
			nanosleep(&step, NULL);
		}
	}
	return true;
}

void child_clear(struct child *child)
{
	if (TAKE(child->held, false)) {
		kill(child->pid, SIGKILL);
		close(child->gate);
		waitpid(child->pid, NULL, 0);
	}
	free(TAKE_PTR(child->path));
}
