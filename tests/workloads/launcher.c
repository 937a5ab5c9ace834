/* launcher SECONDS COMMAND...: spins, and then becomes the command. */
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

FRAME void before_exec(double seconds)
{
	spin(seconds);
}

FRAME int main(int argc, char **argv)
{
	before_exec(strtod(argv[1], NULL));
	return argc > 2 ? execvp(argv[2], argv + 2) : 0;
}
