/* The opener's loop: one errand at a time, until the core hangs up. */
#include "helper/opener.h"

#include "base/cleanup.h"
#include "base/message.h"
#include "helper/mains.h"

static const struct {
	errand_handler *run;
	bool gives_fd;
} errands[ERRAND_KIND_COUNT] = {
	[ERRAND_READ_MAPS] = { errand_read_maps },
	[ERRAND_OPEN_MEMORY] = { errand_open_memory, true },
	[ERRAND_READ_MEMORY] = { errand_read_memory },
	[ERRAND_PACK_PATH] = { errand_pack_path, true },
	[ERRAND_FIND_MAPPED] = { errand_find_mapped, true },
	[ERRAND_FIND_BY_NAME] = { errand_find_by_name, true },
	[ERRAND_FIND_BY_PATH] = { errand_find_by_path, true },
	[ERRAND_COMPARE_WITH_MEMORY] = { errand_compare_with_memory },
	[ERRAND_PACK_FILE] = { errand_pack_file, true },
	[ERRAND_FETCH_CODE] = { errand_fetch_code },
	[ERRAND_DESCRIBE_FILE] = { errand_describe_file },
	[ERRAND_MAP_FILE] = { errand_map_file },
	[ERRAND_PROBE_FILE] = { errand_probe_file },
};

static int run_one(struct opener *opener)
{
	struct message_header header;

	if (message_receive_all(WORKER_SOCKET_FD, &header, sizeof(header), &opener->fd) < 0 ||
	    header.type >= ERRAND_KIND_COUNT || header.size > sizeof(opener->request) ||
	    message_receive_all(WORKER_SOCKET_FD, &opener->request, header.size, NULL) < 0)
		return -EPIPE;

	int result = errands[header.type].run(opener);
	autoclose int given = errands[header.type].gives_fd ? result : -1;

	close_fd(&opener->fd);
	result = result < 0 ? result : buffer_status(&opener->reply);
	if (result < 0)
		header = (struct message_header){ .status = result };
	else
		header = (struct message_header){ .status = given >= 0 ? ERRAND_GAVE_FD : 0,
						  .size = opener->reply.size };
	return message_send(WORKER_SOCKET_FD, &header, opener->reply.data, given);
}

int opener_main(void)
{
	struct opener opener = { .fd = -1 };

	worker_begin("hostprof-open");
	while (run_one(&opener) == 0)
		buffer_clear(&opener.reply);
	_exit(EXIT_SUCCESS);
}
