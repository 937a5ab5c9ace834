#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

#include "base/thread.h"

static bool find_functions(void *handle, const struct library_function *function)
{
	for (; function->name; function++) {
		void *address = dlsym(handle, function->name);

		if (!address)
			return false;
		memcpy(function->pointer, &address, sizeof(address));
	}
	return true;
}

int library_load(struct library *library, struct problem *problem)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	LOCK_SCOPE(&lock);

	if (library->loaded)
		return 0;

	void *handle = dlopen(library->file, RTLD_NOW | RTLD_LOCAL);

	library->loaded = handle && find_functions(handle, library->functions);
	if (library->loaded)
		return 0;
	return problem_set(problem, -ELIBACC, "%s needs %s: %s; install the package %s",
			   library->purpose, library->file, dlerror(), library->package);
}
