/*
 * Stands in for libFuzzer's main: feeds a target each file of a directory, whole and cut short.
 * Every input gets an allocation of its exact size, so that ASan sees any read past its end.
 */
#include <glob.h>

#include "fuzz.h"

#define MAX_SEED_SIZE (1 << 20)
#define CUTS_PER_SEED 64

static void feed(const uint8_t *seed, size_t size)
{
	uint8_t *copy = malloc(size ? size : 1);

	require(copy);
	memcpy(copy, seed, size);
	LLVMFuzzerTestOneInput(copy, size);
	free(copy);
}

static int replay(const char *path)
{
	static uint8_t seed[MAX_SEED_SIZE];
	FILE *file = fopen(path, "re");

	if (!file) {
		perror(path);
		return -1;
	}
	size_t size = fread(seed, 1, sizeof(seed), file);
	fclose(file);

	fprintf(stderr, "%s\n", path);
	feed(seed, size);
	for (size_t cut = 0; cut < size; cut += size / CUTS_PER_SEED + 1)
		feed(seed, cut);
	return 0;
}

int main(int argc, char **argv)
{
	glob_t seeds;
	int failed = 0;

	if (argc != 2 || chdir(argv[1]) || glob("*", 0, NULL, &seeds)) {
		fprintf(stderr, "usage: %s DIRECTORY, which holds at least one seed\n", argv[0]);
		return 2;
	}
	for (size_t i = 0; i < seeds.gl_pathc; i++)
		failed |= replay(seeds.gl_pathv[i]);
	globfree(&seeds);
	return failed ? 1 : 0;
}
