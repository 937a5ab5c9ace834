/* leaf SECONDS: main > outer > LEAF, whose name is chosen when compiling. Says when it has begun.
 */
#include <stdlib.h>
#include <unistd.h>

#include "../spin.h"

#ifndef LEAF
#define LEAF leaf
#endif
#ifndef PLACE
#define PLACE
#endif

PLACE static FRAME void LEAF(double seconds)
{
	spin(seconds);
}

FRAME void outer(double seconds)
{
	LEAF(seconds);
}

#ifndef LIBRARY
FRAME int main(int argc, char **argv)
{
	if (write(STDOUT_FILENO, "\n", 1) != 1)
		return 1;
	outer(strtod(argv[1], NULL));
	return 0;
}
#endif
