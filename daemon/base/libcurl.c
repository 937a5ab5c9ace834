#include "base/libcurl.h"

#include "base/library.h"
#include "base/thread.h"

struct libcurl libcurl;

int libcurl_load(struct problem *problem)
{
#define ROW(name) { "curl_" #name, &libcurl.name },
	static const struct library_function functions[] = { LIBCURL_FUNCTIONS(ROW){} };
	static struct library library = { "libcurl.so.4", "asking another server",
					  "libcurl4 (on Fedora, libcurl)", functions };

	return library_load(&library, problem);
}

int libcurl_start(struct problem *problem)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	int error = libcurl_load(problem);
	LOCK_SCOPE(&lock);
	CURLcode result = error ? CURLE_OK : libcurl.global_init(CURL_GLOBAL_DEFAULT);

	if (result != CURLE_OK)
		return problem_set(problem, -ENOMEM, "cannot start libcurl: %s",
				   libcurl.easy_strerror(result));
	return error;
}
