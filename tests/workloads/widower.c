/* widower SECONDS: its main thread ends first, which empties /proc/PID. */
#include <pthread.h>
#include <stdlib.h>

#include "spin.h"

static pthread_t first;
static double seconds;

FRAME void *left_behind(void *unused)
{
	pthread_join(first, NULL);
	spin(seconds);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t second;

	seconds = strtod(argv[1], NULL);
	first = pthread_self();
	pthread_create(&second, NULL, left_behind, NULL);
	pthread_exit(NULL);
}
