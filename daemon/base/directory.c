#include "base/directory.h"

#include <string.h>
#include <sys/stat.h>

int directory_make(const char *path, mode_t parents_mode)
{
	autofree char *partial = strdup(path);

	if (!partial)
		return -ENOMEM;
	for (char *slash = partial; *slash && (slash = strchr(slash + 1, '/'));) {
		if (!slash[strspn(slash, "/")])
			break;
		*slash = '\0';
		mkdir(partial, parents_mode);
		*slash = '/';
	}
	return mkdir(path, 0700) < 0 && errno != EEXIST ? -errno : 0;
}
