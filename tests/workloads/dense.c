/* dense SECONDS: spins in a function that has an unwind row for each of its instructions. */
#include <stdlib.h>

#include "spin.h"

#ifdef __x86_64__
#define GROW "push %rax; .cfi_adjust_cfa_offset 8\n"
#define SHRINK "pop %rax; .cfi_adjust_cfa_offset -8\n"
#else
#define GROW "sub sp, sp, 16; .cfi_adjust_cfa_offset 16\n"
#define SHRINK "add sp, sp, 16; .cfi_adjust_cfa_offset -16\n"
#endif

void many_rows(void);

__asm__(".pushsection .text; .type many_rows, %function; many_rows: .cfi_startproc\n"
	".rept 16000\n" GROW SHRINK ".endr\n"
	"ret; .cfi_endproc; .size many_rows, . - many_rows; .popsection");

FRAME int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	for (double end = thread_seconds() + strtod(argv[1], NULL); thread_seconds() < end;)
		for (int i = 0; i < 20; i++)
			many_rows();
	return 0;
}
