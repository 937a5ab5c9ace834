#include "serve/caller.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/directory.h"
#include "base/file.h"
#include "base/text.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77 /* Linux 6.5 */
#endif
#define DEEPEST_NAMESPACE 33
#define LONGEST_PROC_FILE (1 << 20) /* status lists every group */
#define FIELDS_FROM_NAME_TO_START 20

struct identity {
	uint64_t uids[3]; /* real, effective, saved */
	uint64_t group;   /* the thread group's ID */
	uint64_t pids[DEEPEST_NAMESPACE];
	unsigned depth;
	uid_t files_owner; /* root when the process is not dumpable */
};

/* Whatever is read through the descriptor is of one process, even if its PID is used again. */
static int open_process(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", pid);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static size_t read_numbers(const char *status, const char *key, uint64_t *numbers, size_t capacity)
{
	const char *at = strstr(status, key);
	size_t count = 0;

	for (at = at ? at + strlen(key) : ""; count < capacity && *at == '\t'; count++)
		numbers[count] = strtoull(at, (char **)&at, 10);
	return count;
}

static bool read_identity(int process, struct identity *identity)
{
	AUTO_CLEAR(buffer_clear) struct buffer status = {};
	autoclose int fd = openat(process, "status", O_RDONLY | O_CLOEXEC);
	struct stat file;

	if (fd < 0 || fstat(fd, &file) < 0 || file_read_fd(fd, LONGEST_PROC_FILE, &status) < 0)
		return false;

	/* The kernel escapes a newline in the process's name, so no key can be forged. */
	const char *text = buffer_text(&status);
	size_t levels = read_numbers(text, "\nNSpid:", identity->pids, DEEPEST_NAMESPACE);

	identity->depth = levels - 1;
	identity->files_owner = file.st_uid;
	return levels && read_numbers(text, "\nUid:", identity->uids, 3) == 3 &&
	       read_numbers(text, "\nTgid:", &identity->group, 1);
}

/* The inode of the PID namespace so many levels above the process's, or 0. */
static uint64_t namespace_above(int process, unsigned levels)
{
	autoclose int fd = openat(process, "ns/pid", O_RDONLY | O_CLOEXEC);
	struct stat status;

	for (; fd >= 0 && levels; levels--) {
		int parent = ioctl(fd, NS_GET_PARENT);

		close(fd);
		fd = parent;
	}
	return fd >= 0 && fstat(fd, &status) == 0 ? status.st_ino : 0;
}

/* Its PID could be another's by now. Older kernels cannot tell. */
static bool peer_has_ended(int fd)
{
	autoclose int pidfd = -1;
	socklen_t size = sizeof(pidfd);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &size) < 0)
		return errno != ENOPROTOOPT;
	return poll(&(struct pollfd){ pidfd, POLLIN }, 1, 0) != 0;
}

void caller_identify(int fd, struct caller *caller)
{
	struct ucred peer = { .uid = (uid_t)-1 };
	socklen_t size = sizeof(peer);
	struct identity identity;

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	*caller = (struct caller){ .uid = peer.uid, .accepted_ns = clock_ns(CLOCK_BOOTTIME) };

	/* The PID is 0 when the caller is outside the daemon's namespace. */
	autoclose int process = peer.pid ? open_process(peer.pid) : -1;

	if (process < 0 || !read_identity(process, &identity) || identity.uids[1] != peer.uid)
		return;
	caller->depth = identity.depth;
	caller->namespace = namespace_above(process, 0);
	caller->known = (caller->namespace || !caller->depth) && !peer_has_ended(fd);
	caller->host_root = caller->known && !caller->depth && peer.uid == 0;
}

static int open_if_seen_as(const struct caller *caller, pid_t pid, pid_t seen_as,
			   struct identity *identity)
{
	autoclose int process = open_process(pid);

	if (process < 0 || !read_identity(process, identity) || identity->depth < caller->depth ||
	    identity->pids[caller->depth] != (uint64_t)seen_as)
		return -1;
	if (caller->depth &&
	    namespace_above(process, identity->depth - caller->depth) != caller->namespace)
		return -1;
	return TAKE_FD(process);
}

static int find_process(const struct caller *caller, pid_t seen_as, struct identity *identity)
{
	if (!caller->depth)
		return open_if_seen_as(caller, seen_as, seen_as, identity);

	AUTO(closedir) DIR *all = opendir("/proc");

	for (struct dirent *entry; all && (entry = readdir(all));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		int process = pid ? open_if_seen_as(caller, pid, seen_as, identity) : -1;

		if (process >= 0)
			return process;
	}
	return -1;
}

int caller_find_birth(struct caller *caller)
{
	AUTO_CLEAR(buffer_clear) struct buffer line = {};
	struct identity identity;

	if (!caller->depth)
		return 0;

	autoclose int init = find_process(caller, 1, &identity);
	autoclose int fd = init < 0 ? -1 : openat(init, "stat", O_RDONLY | O_CLOEXEC);

	if (fd < 0 || file_read_fd(fd, LONGEST_PROC_FILE, &line) < 0)
		return -ESRCH;

	const char *field = strrchr(buffer_text(&line), ')');

	for (int i = 0; field && i < FIELDS_FROM_NAME_TO_START; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return -ESRCH;
	caller->birth_ticks = strtoull(field, NULL, 10);
	/* A connection can outlive its namespace, whose inode then goes to a younger one. */
	return caller->birth_ticks > caller->accepted_ns / (SECOND_NS / sysconf(_SC_CLK_TCK))
		       ? -ESRCH
		       : 0;
}

int caller_resolve(const struct caller *caller, pid_t seen_as, pid_t *pid, struct problem *problem)
{
	struct identity identity = {};
	autoclose int process = find_process(caller, seen_as, &identity);

	if (process < 0 || identity.group != identity.pids[0])
		return problem_set(problem, -ESRCH, "there is no process %d in your PID namespace",
				   seen_as);
	if (!caller->host_root &&
	    (identity.uids[0] != caller->uid || identity.uids[1] != caller->uid ||
	     identity.uids[2] != caller->uid || identity.files_owner != caller->uid))
		return problem_set(
			problem, -EPERM,
			"process %d is another user's, or is setuid or not dumpable; only "
			"the host's root may record it",
			seen_as);
	*pid = (pid_t)identity.pids[0];
	return 0;
}
