#include "../../../spin.h"

void calledBack(void);

static FRAME void c_leaf(double seconds)
{
	spin(seconds);
}

FRAME void c_outer(double seconds)
{
	c_leaf(seconds);
	for (double end = thread_seconds() + seconds; thread_seconds() < end;)
		calledBack();
}
