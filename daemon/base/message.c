#include "base/message.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/array.h"

union one_descriptor {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

int message_send(int socket, const struct message_header *header, const void *payload, int fd)
{
	struct iovec parts[] = { { (void *)header, sizeof(*header) },
				 { (void *)payload, header->size } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	union one_descriptor control = { .header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET,
						     SCM_RIGHTS } };

	if (fd >= 0) {
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	while (parts[0].iov_len + parts[1].iov_len) {
		ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));

		if (sent < 0)
			return -errno;
		message.msg_controllen = 0;
		for (size_t i = 0; i < ARRAY_SIZE(parts) && sent; i++) {
			size_t step = MIN((size_t)sent, parts[i].iov_len);

			parts[i] = (struct iovec){ (char *)parts[i].iov_base + step,
						   parts[i].iov_len - step };
			sent -= (ssize_t)step;
		}
	}
	return 0;
}

ssize_t message_receive_part(int socket, void *to, size_t size, int *fd)
{
	struct iovec part = { to, size };
	union one_descriptor control = {};
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = fd ? sizeof(control) : 0 };
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));

	if (got < 0)
		return -errno;
	if (fd && message.msg_controllen && control.header.cmsg_type == SCM_RIGHTS &&
	    control.header.cmsg_len >= CMSG_LEN(sizeof(*fd)))
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	return got;
}

int message_receive_all(int socket, void *to, size_t size, int *fd)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = message_receive_part(socket, (char *)to + done, size - done, fd);

		if (got <= 0)
			return -EPIPE;
		done += got;
	}
	return 0;
}
