#include "cli/targets.h"

#include <sys/epoll.h>
#include <sys/syscall.h>

#include "agent/session.h"

static int refuse(pid_t pid, int error, struct problem *problem)
{
	if (error == -ESRCH)
		return problem_set(
			problem, error,
			"there is no process %d; give its PID as this PID namespace sees it", pid);
	if (error == -EINVAL || error == -ENOENT)
		return problem_set(problem, -ESRCH,
				   "%d is a thread; give its process, the Tgid in /proc/%d/status",
				   pid, pid);
	return problem_set(problem, error, "cannot watch process %d: %m", pid);
}

int targets_open(struct targets *targets, const struct settings *settings, struct problem *problem)
{
	targets->fd = -1;
	if (!settings->pids.count)
		return 0;
	targets->pidfds = calloc(settings->pids.count, sizeof(int));
	if (!targets->pidfds || (targets->fd = epoll_create1(EPOLL_CLOEXEC)) < 0)
		return problem_set(problem, -errno, "cannot watch the processes: %m");
	for (size_t i = 0; i < settings->pids.count; i++) {
		pid_t pid = session_selected_pid(settings, i);
		int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
		struct epoll_event once = { .events = EPOLLIN | EPOLLONESHOT };

		targets->alive++;
		/* Under a seccomp filter that denies the call, only -d or a signal ends the wait.
		 */
		if (pidfd < 0 && (errno == EPERM || errno == ENOSYS))
			continue;
		if (pidfd < 0)
			return refuse(pid, -errno, problem);
		targets->pidfds[targets->count++] = pidfd;
		if (epoll_ctl(targets->fd, EPOLL_CTL_ADD, pidfd, &once) < 0)
			return refuse(pid, -errno, problem);
	}
	return 0;
}

bool targets_have_ended(struct targets *targets)
{
	struct epoll_event event;

	while (targets->count && epoll_wait(targets->fd, &event, 1, 0) == 1)
		targets->alive--;
	return targets->count && !targets->alive;
}

void targets_close(struct targets *targets)
{
	if (!targets->pidfds)
		return;
	for (size_t i = 0; i < targets->count; i++)
		close(targets->pidfds[i]);
	close_fd(&targets->fd);
	free(TAKE_PTR(targets->pidfds));
}
