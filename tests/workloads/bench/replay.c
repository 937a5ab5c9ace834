/*
 * replay BPF_OBJECT MAP_ID CAPTURE COPIES: writes ring_tap's capture to the ring it came from,
 * round after round. For each line "RATE SECONDS" on stdin it sends that many samples a second, and
 * answers "SENT REFUSED BYTES".
 *
 * Each sample goes to one of COPIES imagined machines, so that processes and threads are as many as
 * on a host that much larger. A native process is a new one in each copy and round. A runtime's
 * frames are named from its memory, so its process stays the real one, and gains threads instead.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "record.h"

/* The kernel gives out none so high, so the daemon cannot take one for a real process. */
#define FIRST_IMAGINED_ID (1U << 22)
#define PROCESS_SLOTS 65536
#define PACE_MICROSECONDS 1000

/* As in the ring. */
struct entry {
	__u32 size, unused;
	struct record_header header;
};

struct process {
	struct process_key key;
	const struct entry *facts, *mappings;
	struct copy {
		__u32 pid, round, epoch;
	} *copies;
};

struct replay {
	int program;
	struct record_header *staged;
	const struct entry *first, *end, *next;
	struct process processes[PROCESS_SLOTS];
	__u32 process_count, copy_count, round, last_pid;
	__u64 sent, refused, bytes;
};

static __u64 now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void load_sender(struct replay *replay, const char *path, __u32 ring_id)
{
	struct bpf_object *object = bpf_object__open(path);
	int ring = bpf_map_get_fd_by_id(ring_id);
	struct bpf_program *program;

	if (!object || ring < 0 ||
	    bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "ring"), ring))
		err(1, "cannot open the sender or the ring");

	struct sampler_settings settings = {
		.ring_size = bpf_map__max_entries(bpf_object__find_map_by_name(object, "ring"))
	};

	bpf_object__for_each_program(program, object)
		bpf_program__set_autoload(program, false);
	program = bpf_object__find_program_by_name(object, "send_staged");
	bpf_program__set_autoload(program, true);
	if (bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata.settings"),
				       &settings, sizeof(settings)) ||
	    bpf_object__load(object))
		err(1, "cannot load the sender");

	const struct bpf_map *staged = bpf_object__find_map_by_name(object, "staged");

	replay->program = bpf_program__fd(program);
	replay->staged = mmap(NULL, bpf_map__value_size(staged), PROT_READ | PROT_WRITE, MAP_SHARED,
			      bpf_map__fd(staged), 0);
	if (replay->staged == MAP_FAILED)
		err(1, "mmap");
}

static const struct entry *entry_after(const struct entry *entry)
{
	return (const void *)&entry->header + (entry->size + 7UL) / 8 * 8;
}

static struct process *process_of(struct replay *replay, const struct entry *entry)
{
	const struct process_key *key = &entry->header.process;

	for (size_t slot = key->pid * 4UL + key->exec_count;; slot++) {
		struct process *process = &replay->processes[slot % PROCESS_SLOTS];

		if (!process->copies) {
			process->key = *key;
			process->copies = calloc(replay->copy_count, sizeof(*process->copies));
			if (!process->copies || ++replay->process_count == PROCESS_SLOTS)
				errx(1, "too many processes");
		}
		if (!memcmp(&process->key, key, sizeof(*key)))
			return process;
	}
}

static void read_capture(struct replay *replay, const char *path)
{
	int fd = open(path, O_RDONLY);
	struct stat status;
	size_t samples = 0;

	if (fd < 0 || fstat(fd, &status) ||
	    (replay->first = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)) ==
		    MAP_FAILED)
		err(1, "%s", path);
	replay->next = replay->end = (const void *)replay->first + status.st_size;
	/* A process that was running already is announced only when the next epoch begins. */
	for (const struct entry *entry = replay->first; entry < replay->end;
	     entry = entry_after(entry)) {
		samples += entry->header.type == RECORD_SAMPLE;
		if (entry->header.type == RECORD_FACTS)
			process_of(replay, entry)->facts = entry;
	}
	if (!samples)
		errx(1, "%s holds no sample", path);
}

/* With a `pid`, as a record of that imagined process. Gives whether the ring took it. */
static bool send_record(struct replay *replay, const struct entry *entry, __u32 pid, __u32 copy)
{
	struct record_header *header = memcpy(replay->staged, &entry->header, entry->size);
	struct sample_record *sample = header->type == RECORD_SAMPLE ? (void *)header : NULL;
	__u64 arguments[] = { entry->size, sample && sample->stop == STOP_COLD };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));

	header->time_ns = now_ns();
	if (pid) {
		header->process.pid = pid;
		header->host_pid = 0;
	}
	if (sample)
		sample->thread_id = pid ?: sample->thread_id + (copy + 1) * FIRST_IMAGINED_ID;
	if (bpf_prog_test_run_opts(replay->program, &run))
		err(1, "cannot run the sender");
	replay->bytes += entry->size;
	return !run.retval;
}

static void send_sample(struct replay *replay, const struct entry *entry)
{
	const struct sample_record *sample = (const void *)&entry->header;
	struct process *process = process_of(replay, entry);
	__u32 number = random() % replay->copy_count, epoch = FACTS_EPOCH(now_ns());
	struct copy *copy = &process->copies[sample->runtime ? 0 : number];

	if (!sample->runtime && (copy->round != replay->round || !copy->pid))
		*copy = (struct copy){ ++replay->last_pid, replay->round, .epoch = epoch - 1 };

	__u32 pid = sample->runtime ? 0 : copy->pid;

	if (process->facts && copy->epoch != epoch && send_record(replay, process->facts, pid, 0))
		copy->epoch = epoch;
	if (process->mappings && sample->stop == STOP_COLD)
		send_record(replay, process->mappings, pid, 0);
	replay->refused += !send_record(replay, entry, pid, number);
	replay->sent++;
}

static void advance(struct replay *replay)
{
	if (replay->next == replay->end) {
		replay->next = replay->first;
		replay->round++;
	}

	const struct entry *entry = replay->next;

	replay->next = entry_after(entry);
	if (entry->header.type == RECORD_MAPPINGS)
		process_of(replay, entry)->mappings = entry;
	else if (entry->header.type == RECORD_SAMPLE)
		send_sample(replay, entry);
}

static void send_at(struct replay *replay, double rate, double seconds)
{
	__u64 start = now_ns();

	replay->sent = replay->refused = replay->bytes = 0;
	for (double elapsed = 0; elapsed < seconds; elapsed = (double)(now_ns() - start) / 1e9) {
		if ((double)replay->sent < rate * elapsed)
			advance(replay);
		else
			usleep(PACE_MICROSECONDS);
	}
	printf("%llu %llu %llu\n", replay->sent, replay->refused, replay->bytes);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	static struct replay replay = { .last_pid = FIRST_IMAGINED_ID };
	char line[64], *rest;

	if (argc != 5 || !(replay.copy_count = strtoul(argv[4], NULL, 10)))
		return 2;
	load_sender(&replay, argv[1], strtoul(argv[2], NULL, 10));
	read_capture(&replay, argv[3]);
	while (fgets(line, sizeof(line), stdin)) {
		double rate = strtod(line, &rest);

		send_at(&replay, rate, strtod(rest, NULL));
	}
	return 0;
}
