/* chain.c in short rounds, so that every second has both of its leaves, until it is killed. */
#define main run_once
#include "chain.c"
#undef main

int main(void)
{
	for (;;)
		outer(0.1);
}
