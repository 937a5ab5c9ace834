#include "base/parcel.h"

#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/message.h"

int parcel_new(const int *fds, size_t count)
{
	int ends[2], r = 0;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	autoclose int parcel = ends[0];
	autoclose int opening = ends[1];

	for (size_t i = 0; i < count && r == 0; i++)
		r = message_send(opening, &(struct message_header){}, NULL, fds[i]);
	return r < 0 ? r : TAKE_FD(parcel);
}

int parcel_take(int parcel)
{
	struct message_header header;
	int fd = -EMFILE; /* the kernel drops a descriptor that does not fit */
	ssize_t got = message_receive_part(parcel, &header, sizeof(header), &fd);

	return got > 0 ? fd : (int)got ?: -ENODATA;
}
