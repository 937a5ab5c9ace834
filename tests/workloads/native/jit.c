/*
 * jit MEMORY NAMES SECONDS: runs generated code that has a frame pointer.
 * MEMORY is "anonymous" or "memfd". NAMES is "map", "huge" (a 500 MB map), "dump", "fifo" or
 * "none".
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../spin.h"

#define SIZE 4096

/* Each makes a frame, and counts its argument down to zero. */
#ifdef __x86_64__
static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3 };
#else
static const uint32_t code[] = { 0xa9bf7bfd, 0x910003fd, 0xf1000400,
				 0x54ffffe1, 0xa8c17bfd, 0xd65f03c0 };
#endif

static char *generate(const char *memory)
{
	int fd = strcmp(memory, "memfd") ? -1 : memfd_create("doublemapper", 0);
	char *page;

	if (fd < 0) {
		page = mmap(NULL, SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		memcpy(page, code, sizeof(code));
		mprotect(page, SIZE, PROT_READ | PROT_EXEC);
	} else {
		if (write(fd, code, sizeof(code)) < 0)
			exit(1);
		page = mmap(NULL, SIZE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
	}
	__builtin___clear_cache(page, page + sizeof(code));
	return page;
}

static void write_map(const char *path, const char *start, int huge)
{
	FILE *map = fopen(path, "w");

	if (huge)
		fseek(map, 500000000, SEEK_SET);
	for (int i = 0; i < (huge ? 400000 : 1); i++)
		fprintf(map, "\n%lx %x replaced_%d", (unsigned long)start, SIZE, i);
	fprintf(map, "\n%lx %zx generated code\n", (unsigned long)start, sizeof(code));
	fprintf(map, "%lx %zx half_writ", (unsigned long)start, sizeof(code));
	fclose(map);
}

/* Mapping the file as code is how a JIT announces it. */
static void write_dump(const char *start)
{
	static const char name[] = "generated code";
	const uint32_t header[10] = { 0x4a695444, 1, sizeof(header), 0, 0, (uint32_t)getpid() };
	const uint64_t load[] = { (56 + sizeof(name) + sizeof(code)) << 32,
				  0,
				  0,
				  (uintptr_t)start,
				  (uintptr_t)start,
				  sizeof(code),
				  1 };
	char path[64];
	FILE *dump;

	snprintf(path, sizeof(path), "/tmp/jit-%d.dump", getpid());
	dump = fopen(path, "w+");
	fwrite(header, sizeof(header), 1, dump);
	fwrite(load, sizeof(load), 1, dump);
	fwrite(name, sizeof(name), 1, dump);
	fwrite(code, sizeof(code), 1, dump);
	fflush(dump);
	(void)mmap(NULL, SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
}

FRAME void run(void (*generated)(long), double seconds)
{
	for (double end = thread_seconds() + seconds; thread_seconds() < end;)
		generated(2000000);
}

FRAME int main(int argc, char **argv)
{
	char *start = generate(argv[1]), path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	if (!strcmp(argv[2], "dump"))
		write_dump(start);
	else if (!strcmp(argv[2], "fifo"))
		mkfifo(path, 0600);
	else if (strcmp(argv[2], "none") != 0)
		write_map(path, start, !strcmp(argv[2], "huge"));
	run((void (*)(long))start, strtod(argv[3], NULL));
	return 0;
}
