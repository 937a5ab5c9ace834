#include "serve/libmhd.h"

#include "base/library.h"

struct libmhd libmhd;

int libmhd_load(struct problem *problem)
{
#define ROW(name) { "MHD_" #name, &libmhd.name },
	static const struct library_function functions[] = { LIBMHD_FUNCTIONS(ROW){} };
	static struct library library = { "libmicrohttpd.so.12", "serving the page or the socket",
					  "libmicrohttpd12 (on Fedora, libmicrohttpd)", functions };

	return library_load(&library, problem);
}
