#include "serve/client.h"

#include <ctype.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

#define PATIENCE_SECONDS 60
#define LONGEST_HEAD 8192
#define LONGEST_REFUSAL 4096

int client_connect(const char *path, struct problem *problem)
{
	autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };

	if (!path)
		return problem_set(problem, -ENOENT, "the socket is off; name it with --socket");
	text_copy(address.sun_path, sizeof(address.sun_path), path);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return problem_set(problem, -errno,
				   "no daemon answers at %s: %m; start one with `hostprof run`, or "
				   "name its socket with --socket",
				   path);
	return TAKE_FD(fd);
}

static int receive(int fd, void *to, size_t size, struct problem *problem)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, (char *)to + done, size - done));

		if (got < 0 && errno == EAGAIN)
			return problem_set(problem, -ETIMEDOUT,
					   "the daemon has not answered for %d s; see its log",
					   PATIENCE_SECONDS);
		if (got <= 0)
			return problem_set(
				problem, -ECONNRESET,
				"the daemon hung up; it may be stopping or have too many "
				"callers, so try again");
		done += got;
	}
	return 0;
}

int client_request(int fd, const char *target, struct problem *problem)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};

	/* Version 1.0, so that a body of unknown length comes as it is. */
	buffer_printf(&text, "GET %s HTTP/1.0\r\n\r\n", target);
	send(fd, text.data, text.size, MSG_NOSIGNAL); /* a failure shows as no answer */
	buffer_truncate(&text, 0);
	while (text.size < LONGEST_HEAD && !text_ends_with(buffer_text(&text), "\r\n\r\n")) {
		uint8_t byte;
		int result = receive(fd, &byte, 1, problem);

		if (result < 0)
			return result;
		buffer_add_byte(&text, byte);
		if (text.failed)
			return problem_set(problem, -ENOMEM, "%m");
	}

	const char *status = strchrnul(buffer_text(&text), ' ');
	long code = text_after(buffer_text(&text), "HTTP/") ? strtol(status, NULL, 10) : 0;

	if (code == 200)
		return 0;
	buffer_truncate(&text, 0);
	file_read_fd(fd, LONGEST_REFUSAL, &text);
	return problem_set(problem, code == 400 ? -EINVAL : -EREMOTEIO,
			   "the daemon refuses (%ld): %.*s", code,
			   (int)strcspn(buffer_text(&text), "\n"), buffer_text(&text));
}

int client_read_frame(int fd, struct buffer *content, struct problem *problem)
{
	struct stream_frame frame;
	int result = receive(fd, &frame, sizeof(frame), problem);

	if (result < 0)
		return result;
	if (frame.kind < STREAM_STARTED || frame.kind > STREAM_ENDED ||
	    frame.size > STREAM_MAX_FRAME)
		return problem_set(
			problem, -EBADMSG,
			"the daemon's answer makes no sense; use the same version as it");
	buffer_truncate(content, 0);

	void *room = buffer_extend(content, frame.size);

	if (content->failed)
		return problem_set(problem, -ENOMEM, "%m");
	return receive(fd, room, frame.size, problem) ?: (int)frame.kind;
}

void client_add_argument(struct buffer *target, const char *name, const char *value)
{
	buffer_printf(target, "&%s=", name);
	for (const unsigned char *byte = (const void *)value; *byte; byte++)
		buffer_printf(target, isalnum(*byte) ? "%c" : "%%%02X", *byte);
}
