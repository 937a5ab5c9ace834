/*
 * loader HOW SECONDS LIBRARY...: calls outer() of each library, and unloads it again.
 * HOW is "dlopen", "dlmopen" (a second C library), or "memfd" (a copy that has no path).
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "../spin.h"

static void *load(const char *how, const char *path)
{
	char copy[PATH_MAX];
	int fd;

	if (!strcmp(how, "dlopen"))
		return dlopen(path, RTLD_LAZY);
	if (!strcmp(how, "dlmopen"))
		return dlmopen(LM_ID_NEWLM, path, RTLD_LAZY);
	fd = memfd_create("plugin", 0);
	sendfile(fd, open(path, O_RDONLY), NULL, INT_MAX);
	snprintf(copy, sizeof(copy), "/proc/self/fd/%d", fd);
	return dlopen(copy, RTLD_LAZY);
}

FRAME int main(int argc, char **argv)
{
	for (int i = 3; i < argc; i++) {
		void *library = load(argv[1], argv[i]);

		if (!library || write(STDOUT_FILENO, "\n", 1) != 1)
			return 1;
		((void (*)(double))dlsym(library, "outer"))(strtod(argv[2], NULL));
		dlclose(library);
	}
	return 0;
}
