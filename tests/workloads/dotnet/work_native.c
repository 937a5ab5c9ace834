/* The native half of Work.cs. */
#include <fcntl.h>
#include <unistd.h>

#include "../spin.h"

double thread_time(void)
{
	return thread_seconds();
}

static FRAME void read_zeroes(void)
{
	static char zeroes[16 << 20];
	int fd = open("/dev/zero", O_RDONLY | O_CLOEXEC);

	if (read(fd, zeroes, sizeof(zeroes)) < 0)
		_exit(1);
	close(fd);
}

FRAME void call_native(void (*back)(void))
{
	read_zeroes();
	back();
}
