/*
 * ring_tap MAP_ID SECONDS: copies to stdout what is written to a BPF ring for that long. It only
 * follows the producer, so the ring's owner still gets every record.
 */
#include <bpf/bpf.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define POLL_MICROSECONDS 10000

static double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	int ring = bpf_map_get_fd_by_id(strtoul(argv[1], NULL, 10));
	struct bpf_map_info info = {};
	__u32 info_size = sizeof(info);

	if (ring < 0 || bpf_obj_get_info_by_fd(ring, &info, &info_size))
		err(1, "the ring");

	/* The producer's position, and then the data twice over, so that no record wraps. */
	size_t page = sysconf(_SC_PAGESIZE), size = info.max_entries;
	const unsigned long *producer =
		mmap(NULL, page + 2 * size, PROT_READ, MAP_SHARED, ring, (off_t)page);

	if (producer == MAP_FAILED)
		err(1, "mmap");
	unsigned long position = __atomic_load_n(producer, __ATOMIC_ACQUIRE);

	for (double end = seconds_now() + strtod(argv[2], NULL); seconds_now() < end;) {
		usleep(POLL_MICROSECONDS);
		while (position < __atomic_load_n(producer, __ATOMIC_ACQUIRE)) {
			const __u32 *entry = (const void *)producer + page + position % size;
			__u32 length = __atomic_load_n(entry, __ATOMIC_ACQUIRE);
			size_t whole = BPF_RINGBUF_HDR_SZ + (length + 7UL) / 8 * 8;

			if (length & BPF_RINGBUF_BUSY_BIT)
				break;
			if (whole > size || fwrite(entry, whole, 1, stdout) != 1 ||
			    __atomic_load_n(producer, __ATOMIC_ACQUIRE) - position > size)
				errx(1, "could not keep up with the ring");
			position += whole;
		}
	}
	return fclose(stdout) != 0;
}
