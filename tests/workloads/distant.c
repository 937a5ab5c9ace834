/* distant SECONDS: spins, and never reads the page of `distant`, in which a marker stands. */
#include <stdlib.h>

#include "spin.h"

/* The padding is more than the kernel reads ahead. */
__asm__(".pushsection .text.distant, \"ax\"\n"
	".skip 1 << 20\n"
	".balign 4096\n"
	".skip 2048\n"
	".type distant, %function\n"
	"distant: ret\n"
	".size distant, . - distant\n"
	".ascii \"never served\"\n"
	".skip 1 << 20\n"
	".popsection");

FRAME int main(int argc, char **argv)
{
	spin(argc > 1 ? strtod(argv[1], NULL) : 1);
	return 0;
}
