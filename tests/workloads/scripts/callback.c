/* C code for an interpreter to call. */
#include "../spin.h"

FRAME void call_back(void (*callback)(double), double seconds)
{
	callback(seconds);
}

FRAME void spin_natively(double seconds)
{
	spin(seconds);
}
