/* A library that holds up the program that loads it. */
#include "../spin.h"

__attribute__((constructor)) static void start(void)
{
	spin(0.05);
}
