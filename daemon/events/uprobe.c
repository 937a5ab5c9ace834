#include "events/uprobe.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/file.h"
#include "base/thread.h"

/* Newer than the oldest libbpf and kernel headers that this builds with. */
#define ATTACH_UPROBE_MULTI 48
#define ATTACH_UPROBE_SESSION 57
#define UPROBE_MULTI_RETURN 1
#define PERF_UPROBE_RETURN 1

#define MAX_CLOSING_THREADS 32

struct link_attributes {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	uint64_t path, offsets, counter_offsets, cookies;
	uint32_t count, flags, pid, padding;
};

static int create_link(int program_fd, uint32_t type, const char *path,
		       const struct uprobe_request *request)
{
	struct link_attributes attributes = { .program_fd = program_fd,
					      .attach_type = type,
					      .path = (uintptr_t)path,
					      .offsets = (uintptr_t)request->offsets,
					      .count = request->count,
					      .flags = request->on_return ? UPROBE_MULTI_RETURN : 0,
					      .pid = request->pid };
	int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));

	return fd < 0 ? -errno : fd;
}

static bool has_links_of(uint32_t type)
{
	const struct bpf_insn do_nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					       { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = type);
	autoclose int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", do_nothing,
					      ARRAY_SIZE(do_nothing), &options);
	struct uprobe_request request = { .offsets = &(uint64_t){ 0 }, .count = 1 };

	/* "/" is no regular file. The change that mended the filter also refuses a negative PID. */
	if (program < 0 || create_link(program, type, "/", &request) != -EBADF)
		return false;
	request.pid = -1;
	return create_link(program, type, "/", &request) == -EINVAL;
}

enum uprobe_way uprobe_best_way(void)
{
	if (has_links_of(ATTACH_UPROBE_SESSION))
		return UPROBE_SESSIONS;
	return has_links_of(ATTACH_UPROBE_MULTI) ? UPROBE_LINKS : UPROBE_EVENTS;
}

void uprobe_prepare(struct bpf_program *program, enum uprobe_way way)
{
	if (way != UPROBE_EVENTS)
		bpf_program__set_expected_attach_type(
			program, way == UPROBE_LINKS ? ATTACH_UPROBE_MULTI : ATTACH_UPROBE_SESSION);
}

static int open_event(int program_fd, const char *path, const struct uprobe_request *request,
		      uint64_t offset)
{
	AUTO_CLEAR(buffer_clear) struct buffer type = {};
	int r = file_read("/sys/bus/event_source/devices/uprobe/type", 64, &type);
	struct perf_event_attr attributes = { .size = sizeof(attributes),
					      .type = strtoul(buffer_text(&type), NULL, 10),
					      .config = request->on_return ? PERF_UPROBE_RETURN : 0,
					      .uprobe_path = (uintptr_t)path,
					      .probe_offset = offset };

	if (r < 0)
		return -EOPNOTSUPP;
	autoclose int fd = (int)syscall(SYS_perf_event_open, &attributes, request->pid, -1, -1,
					PERF_FLAG_FD_CLOEXEC);

	return fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) < 0 ? -errno : TAKE_FD(fd);
}

int uprobe_attach(const struct uprobe_request *request, struct buffer *descriptors)
{
	uint32_t link_type = bpf_program__expected_attach_type(request->program);
	int program_fd = bpf_program__fd(request->program);
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", request->path_fd);
	for (size_t i = 0; i < (link_type ? MIN(request->count, 1) : request->count); i++) {
		int fd = link_type ? create_link(program_fd, link_type, path, request)
				   : open_event(program_fd, path, request, request->offsets[i]);

		if (fd < 0)
			return fd;
		buffer_add(descriptors, &fd, sizeof(fd));
		if (descriptors->failed) {
			close(fd);
			return -ENOMEM;
		}
	}
	return 0;
}

struct closing {
	const int *fds;
	size_t count;
	_Atomic size_t next;
};

static void *close_some(void *context)
{
	struct closing *closing = context;

	for (size_t i; (i = closing->next++) < closing->count;)
		close(closing->fds[i]);
	return NULL;
}

void uprobe_detach(struct buffer *descriptors)
{
	struct closing closing = { (const int *)descriptors->data, descriptors->size / sizeof(int),
				   0 };
	pthread_t threads[MAX_CLOSING_THREADS];
	size_t started = 0;

	while (started + 1 < MIN(closing.count, ARRAY_SIZE(threads)) &&
	       thread_start(&threads[started], "hostprof-detach", close_some, &closing) == 0)
		started++;
	close_some(&closing);
	while (started)
		pthread_join(threads[--started], NULL);
	buffer_clear(descriptors);
}

static void *detach_and_free(void *descriptors)
{
	uprobe_detach(descriptors);
	free(descriptors);
	return NULL;
}

void uprobe_discard(struct buffer *descriptors)
{
	struct buffer *moved = descriptors->size ? malloc(sizeof(*moved)) : NULL;
	pthread_t thread;

	if (!moved) {
		uprobe_detach(descriptors);
		return;
	}
	*moved = TAKE(*descriptors, (struct buffer){});
	if (thread_start(&thread, "hostprof-detach", detach_and_free, moved) == 0)
		pthread_detach(thread);
	else
		detach_and_free(moved);
}
