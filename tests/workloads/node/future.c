/* Exports what a V8 from the far future would, and spins. */
#include "../spin.h"

int v8_major_version __asm__("_ZN2v88internal7Version6major_E") = 99;

int main(void)
{
	spin(0.5);
	return 0;
}
