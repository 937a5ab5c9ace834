/* chain SECONDS: main > outer > middle > heavy (75%) and light (25%). */
#include <stdlib.h>

#include "spin.h"

FRAME void heavy(double seconds)
{
	spin(seconds);
}

FRAME void light(double seconds)
{
	spin(seconds);
}

FRAME void middle(double seconds)
{
	heavy(seconds * 0.75);
	light(seconds * 0.25);
}

FRAME void outer(double seconds)
{
	middle(seconds);
}

FRAME int main(int argc, char **argv)
{
	outer(argc > 1 ? strtod(argv[1], NULL) : 1);
	return 0;
}
